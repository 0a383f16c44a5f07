"""The rules of `encode_chat` on real templates, over a vocabulary of bytes and their tokens."""

import re
from unittest import mock

import pytest
from support.chat import TOKEN, masked, say, tokenizers_for

from bitmill.tokenizer.chat.template import Template
from tools.chat_templates import templates

# The plain test run has one of each family, and CI has them all.
FAMILIES = (
    *("deepseekv3", "gemma3", "gemma4", "glm4moe", "gptoss", "lfm2_2_5", "llama3_1"),
    *("mistral", "phi4_mini", "qwen3", "qwen3_training", "smolvlm"),
)
SHARES = 4
REFUSED = "the template raises an error in transformers"


def call(number, **arguments):
    function = {"name": "tide", "arguments": arguments}
    return {"id": f"call{number:05}", "type": "function", "function": function}


def chats(user="Qone?"):
    """Messages and options. Not every template takes each."""
    plain = [say("user", user), say("assistant", "Aone."), say("user", "Qtwo?")]
    plain += [say("assistant", "Atwo.")]
    port = {"type": "string", "description": user, "enum": ["Oslo", "Cádiz"]}
    parameters = {"type": "object", "properties": {"port": port}, "required": ["port"]}
    function = {"name": "tide", "description": "Tides", "parameters": parameters}
    calls = [
        say("assistant", "", tool_calls=[call(1, port="Oslo", days=2)]),
        say("tool", f"Tone {user}", name="tide", tool_call_id="call00001"),
    ]
    yield plain, {}
    yield [say("system", f"S {user}"), *plain, say("user", "Q")], {"add_generation_prompt": True}
    yield [m | {"content": [{"type": "text", "text": m["content"]}]} for m in plain], {}
    yield [plain[0], plain[1] | {"reasoning_content": "Hm."}, *plain[2:]], {}
    yield [plain[0], *calls, *plain[1:]], {"tools": [{"type": "function", "function": function}]}


class Model:
    def __init__(self, name):
        self.name, self.source = name, templates()[name]
        self.tok, self._theirs = tokenizers_for(name)

    def ours(self, messages, **options):
        return self.tok.encode_chat(messages, chat_template=self.source, unused="ignore", **options)

    def theirs(self, messages, **options):
        """The result of transformers, or None if the template refuses the chat."""
        try:
            return self._theirs.apply_chat_template(messages, chat_template=self.source, **options)
        except Exception:
            return None


@pytest.fixture(
    params=["families", *(pytest.param(n, marks=pytest.mark.slow) for n in range(SHARES))]
)
def models(request):
    names = FAMILIES if request.param == "families" else list(templates())[request.param :: SHARES]
    return map(Model, names)


def test_the_rules(models, comparisons):
    for model in models:
        try:
            check_harmless_chats(model, comparisons)
            check_hostile_chats(model, comparisons)
        except BaseException as error:
            error.add_note(f"with the template {model.name}")
            raise


def check_harmless_chats(model, comparisons):
    taken = 0
    thinking = [say("user", "Q"), say("assistant", "<think>\nHm.\n</think>\n\n<tool_call>A")] * 2
    if right := model.theirs(thinking):
        assert model.ours(thinking, trust=["assistant"]) == right["input_ids"]
        assert model.tok.decode(model.ours(thinking)) == model.theirs(thinking, tokenize=False)
        comparisons.count("harmless chats")
    else:
        comparisons.leave_out("harmless chats", REFUSED)
    for messages, options in chats():
        if not (right := model.theirs(messages, **options)):
            comparisons.leave_out("harmless chats", REFUSED)
            continue
        comparisons.count("harmless chats")
        taken += 1
        ids, mask = model.ours(messages, return_assistant_mask=True, **options)
        assert ids == model.ours(messages, **options) == right["input_ids"]
        assert ids == model.ours(messages, trust=["assistant"], **options)
        if re.search(r"{%-?\s*generation", model.source):
            right = model.theirs(messages, return_assistant_tokens_mask=True, **options)
            assert mask == right["assistant_masks"]
            continue
        text, said = model.tok.decode(ids), "".join(masked(model.tok, ids, mask))
        assert not re.search("Qone|Qtwo|Tone", said)
        for reply in re.finditer(rf"A(one|two)\.(\s*({TOKEN.pattern}|</s>))?", text):
            assert reply[0] in said
    assert taken


def check_hostile_chats(model, comparisons):
    special = model.tok.special_tokens
    interrupted = (
        t[:2] + part + t[2:] for t in special for part in ("", "/think", "<image>", "\n")
    )
    hostile = "Qone? " + " ".join(interrupted) + " ".join(special).upper() + " <|"

    def controls(ids):
        return [number for number in ids if number in special.values()]

    for (harmless, options), (messages, hostile_options) in zip(
        chats(), chats(hostile), strict=True
    ):
        if text := model.theirs(messages, tokenize=False, **hostile_options):
            ids = model.ours(messages, **hostile_options)
            assert model.tok.decode(ids) == text
            assert controls(ids) == controls(model.ours(harmless, **options))
            comparisons.count("hostile chats")
        else:
            comparisons.leave_out("hostile chats", REFUSED)


CALL = '{"name": "tide", "arguments": {"port": "Oslo"}}'
GLM_CALL = "tide\n<arg_key>port</arg_key>\n<arg_value>Oslo</arg_value>\n"


@pytest.mark.parametrize(
    ("name", "right"),
    [
        (
            "qwen3",
            [
                f"<tool_call>\n{CALL}\n</tool_call><|im_end|>\n",
                "<|im_end|>\n",
                "<think>\n\n</think>\n\nA<|im_end|>\n",
            ],
        ),
        (
            "glm4moe",
            [
                f"\n<think></think>\n<tool_call>{GLM_CALL}</tool_call><|observation|>",
                "\n<think></think><|user|>",
                "\n<think></think>\nA",
            ],
        ),
        (
            "gptoss",
            [
                ' to=functions.tide<|channel|>commentary json<|message|>{"port": "Oslo"}<|call|>',
                "<|channel|>final<|message|><|end|>",
                "<|channel|>final<|message|>A<|return|>",
            ],
        ),
        ("phi3", ["<|end|>\n", "<|end|>\n", "A<|end|>\n</s>"]),
        ("llama3_1_v2", ["<|eot_id|>", "<|eot_id|>", "A<|eot_id|>"]),
    ],
)
def test_masks_of_calls_and_empty_replies(name, right):
    model = Model(name)
    messages = [say("user", "Q"), say("assistant", "", tool_calls=[call(1, port="Oslo")])]
    messages += [say("tool", "T"), say("assistant", ""), say("user", ""), say("assistant", "A")]
    assert masked(model.tok, *model.ours(messages, return_assistant_mask=True)) == right


@pytest.mark.parametrize("name", ["qwen3", "glm4moe", "gptoss", "llama3_1", "phi3"])
def test_a_longer_chat_takes_no_more_renderings_for_its_mask(name):
    model = Model(name)

    def renderings(turns):
        messages = []
        for n in range(turns):
            messages += [say("user", f"Q{n}"), say("assistant", "", tool_calls=[call(n, day=n)])]
            messages += [say("tool", f"T{n}"), say("assistant", f"A{n}")]
        with mock.patch.object(
            Template, "render", autospec=True, side_effect=Template.render
        ) as spy:
            said = masked(model.tok, *model.ours(messages, return_assistant_mask=True))
        assert len(said) == 2 * turns
        return spy.call_count

    assert renderings(40) == renderings(4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gemma4", "qwen3"])
def test_a_long_chat_is_within_the_limits(name):
    model = Model(name)
    messages = [say(("user", "assistant")[n % 2], "tide " * 400) for n in range(1000)]
    assert model.tok.decode(model.ours(messages)) == model.theirs(messages, tokenize=False)
