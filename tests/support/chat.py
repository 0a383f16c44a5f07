"""Small tokenizers for chats, in bitmill and in transformers."""

import re
from functools import cache
from itertools import groupby

import bitmill
from bitmill.tokenizer.tokenizer import core_of
from support import added, config, reference
from tools.chat_templates import templates

TOKEN = re.compile(
    r"""<[|｜][^<>\s{}']{1,40}>|<[\w/]{1,40}\|>|\[/?[A-Z_]{4,}\]|"""
    r"</?(think|tool_call|tool_response|arg_key|arg_value|\w+_of_\w+)>"
)


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


@cache
def byte_pair(special, ordinary=()):
    """A tokenizer in bitmill and in transformers, with the bytes and these added tokens."""
    import transformers

    tokens = [added(text, special=text in special) for text in (*special, *ordinary)]
    backend = reference(config(merges=(), added_tokens=tokens))
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>"
    )
    return bitmill.load(theirs), theirs


def masked(tok, ids, mask):
    """The text of each stretch that the mask holds."""
    stretches = groupby(zip(ids, mask, strict=True), key=lambda pair: pair[1])
    return [tok.decode([number for number, _ in pairs]) for holds, pairs in stretches if holds]


@cache
def tokenizers_for(name):
    """A `byte_pair` with the tokens of a real template."""
    found = {match[0] for match in TOKEN.finditer(templates()[name])}
    found |= {"<s>", "</s>", "<|user|>", "<|assistant|>", "<|system|>"}
    ordinary = sorted(token for token in found if re.match("</?(think|tool_|arg_)", token))
    return byte_pair(tuple(sorted(found - set(ordinary))), tuple(ordinary))


WORDS = [
    *"ab. \n",
    "  ",
    "\n\n",
    "Hello",
    " world",
    "é",
    "日本",
    "🦜",
    "%s",
    '"',
    "\\",
    "<",
    "x < 1",
]


def random_chat(rng, extra=()):
    """Messages and tools, of a few shapes, so that shapes recur. `extra` has more words."""

    def text():
        if rng.random() < 0.05:
            return rng.choice(["", " ", "\n"])
        words = [*WORDS, *extra] if rng.random() < 0.2 else WORDS
        return "".join(rng.choices(words, k=rng.randrange(1, 6)))

    def reply():
        if (kind := rng.randrange(12)) == 0:
            return say("assistant", f"<think>\n{text()}\n</think>\n\n{text()}")
        if kind == 1:
            return say("assistant", text(), reasoning_content=text())
        return say("assistant", [{"type": "text", "text": text()}] if kind == 2 else text())

    messages, tools = [say("user", text())], None
    if (kind := rng.randrange(6)) == 0:
        messages.insert(0, say("system", text()))
    elif kind == 1:
        messages += [reply(), say("user", text())]
    elif kind == 2:
        port = {"type": "string", "description": text()}
        parameters = {"type": "object", "properties": {"port": port}, "required": ["port"]}
        function = {"name": "tide", "description": text(), "parameters": parameters}
        tools = [{"type": "function", "function": function}]
        arguments = rng.choice(
            [{}, {"port": text()}, {"port": rng.choice([0, 2.5, True, [1], []])}]
        )
        call = {"name": "tide", "arguments": arguments}
        calls = [{"id": "call00001", "type": "function", "function": call}]
        messages.append(say("assistant", rng.choice(["", text()]), tool_calls=calls))
        messages.append(say("tool", text(), name="tide", tool_call_id="call00001"))
    return [*messages, reply()], tools


def with_template(tok, source):
    """A copy of a tokenizer, with this chat template."""
    core = core_of(tok)
    spec = core.compiled.spec | {"chat_templates": {"default": source}}
    return bitmill.Tokenizer(core.compiled._replace(spec=spec), core.tuning)
