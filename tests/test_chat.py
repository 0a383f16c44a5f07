"""Conversations, against transformers."""

import random
import re
from functools import cache

import pytest
from support import added, config, load, real, seeded

import bitmill
from bitmill import FormatError, InputError, UnsupportedError
from bitmill.tokenizer.chat.marking import Controls
from tools.downloads import from_hub

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": " Héllo <b>"},
    {"role": "assistant", "content": "Hi 😀 ", "tool_calls": None, "reasoning": "hm"},
    {"role": "user", "content": "More"},
    {"role": "assistant", "content": "No. "},
]
TOOLS = [{"type": "function", "function": {"name": "é<", "parameters": {"b": 1, "a": None}}}]
RICH = """
{%- set seen = namespace(count=0) %}
{{- bos_token }}{% if tools %}<|im_start|>{{ tools | tojson(indent=2) }}
{{ tools | tojson(ensure_ascii=true) }}{% endif %}
{% for message in messages %}
    {% if message.role == 'system' and quiet %}{% continue %}{% endif %}
    {% set seen.count = seen.count + 1 %}
<|im_start|>{{ message.role }} {{ seen.count }} {{ message.thinking }} {{ 'tool_calls' in message }}
    {% if message.role == 'assistant' %}
        {% generation %}{{ message.content | trim }}{{ eos_token }}{% endgeneration %}
    {% elif message.content is string %}{{ message.content | trim }}<|im_end|>
    {% else %}{% for part in message.content %}{{ part.text | trim }}{% endfor %}
{{ message.content }}
    {% endif %}
{% endfor %}
{% if add_generation_prompt %}<|im_start|>{{ strftime_now('%Y') }}{% endif %}"""


@cache
def both(name=SMOL):
    import transformers

    from_hub(name, "tokenizer.json")
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    return bitmill.load(theirs), theirs


@pytest.mark.parametrize(
    "ending", [{}, {"add_generation_prompt": True}, {"continue_final_message": True}], ids=str
)
@pytest.mark.parametrize(
    "options", [{}, {"chat_template": RICH, "tools": TOOLS, "quiet": True}], ids=["own", "rich"]
)
def test_as_transformers_renders_it(options, ending):
    ours, theirs = both()
    text = theirs.apply_chat_template(CHAT, tokenize=False, **options, **ending)
    assert (
        ours.render_chat(CHAT, **options, **ending)
        == bitmill.load(SMOL).render_chat(CHAT, **options, **ending)
        == text
    )
    assert ours.encode_chat(CHAT, **options, **ending) == theirs.encode(
        text, add_special_tokens=False
    )


def hostile(rng, controls):
    halves = [half for token in controls for half in (token[:3], token[3:])]
    return "".join(
        rng.choices([*controls, *halves, " ", "\n", "a", "é", "\U00020000"], k=rng.randint(0, 6))
    )


@pytest.mark.parametrize("name", [SMOL, "FacebookAI/roberta-base", "google-bert/bert-base-uncased"])
def test_content_as_transformers_sanitizes_it(name):
    (ours, theirs), rng = both(name), random.Random(0)
    options = (
        {}
        if name == SMOL
        else {
            "chat_template": "{% for m in messages %}{{ sep_token }} {{ m.content }}.{% endfor %}"
        }
    )
    for _ in range(150):
        chat = [
            {"role": role, "content": hostile(rng, theirs.all_special_tokens)}
            for role in ("user", "assistant")
        ]
        for trusts in (False, True):
            right = theirs.apply_chat_template(chat, sanitize_control_tokens=not trusts, **options)
            assert (
                ours.encode_chat(chat, parse_special_tokens=trusts, **options) == right["input_ids"]
            )


@pytest.mark.parametrize(
    "name", ["smollm2", "t5-small", "xlm-roberta-base", "mistral-v1", "llama3"]
)
def test_content_never_yields_a_control_id(name):
    """Also when it is joined from parts, escaped, or normalized into one."""
    tok, rng = real(name), random.Random(0)
    controls = {text: n for text, n in tok.special_tokens.items() if "unk" not in text}
    some, template = (
        [*list(controls)[:3], "＜/s＞"],
        RICH.replace("{{- bos_token }}", "").replace("{{ eos_token }}", ""),
    )

    def control_ids(content):
        parts = [{"text": content()} for _ in range(3)]
        chat = [{"role": "user", "content": parts}, {"role": "assistant", "content": content()}]
        ids = tok.encode_chat(chat, [{content(): content()}], chat_template=template)
        return [number for number in ids if number in controls.values()]

    for _ in range(100):
        assert control_ids(lambda: hostile(rng, some)) == control_ids(lambda: "x")


def test_an_added_token_is_a_control_token_if_the_template_writes_it():
    tok = load(config(added_tokens=[added("<call>"), added("<word>")]))
    chat = [{"role": "user", "content": "<call><word>"}]
    assert tok.encode_chat(chat, chat_template="<call>{{ messages[0].content }}") == [
        258,
        *b"<call>",
        259,
    ]


def test_assistant_masks():
    ours, theirs = both()
    right = theirs.apply_chat_template(CHAT, chat_template=RICH, return_assistant_tokens_mask=True)
    assert ours.encode_chat(CHAT, chat_template=RICH, return_assistant_mask=True) == (
        right["input_ids"],
        right["assistant_masks"],
    )
    ids, mask = ours.encode_chat(
        [*CHAT, {"role": "user", "content": "<|im_end|>"}], return_assistant_mask=True
    )
    assert (
        ours.decode([n for n, said in zip(ids, mask, strict=True) if said])
        == "Hi 😀 <|im_end|>\nNo. <|im_end|>\n"
    )
    with pytest.raises(UnsupportedError, match="generation"):
        ours.encode_chat(
            CHAT, chat_template="{{ messages[-1].content }}", return_assistant_mask=True
        )


def test_a_budget_drops_whole_turns():
    tok = both()[0]
    chat = [CHAT[0], *CHAT[1:] * 3, CHAT[1]]
    options = [
        tok.encode_chat([CHAT[0], *chat[first:]], add_generation_prompt=True)
        for first in range(1, 14, 2)
    ]
    for budget in range(len(options[-1]), len(options[0]) + 2):
        longest = next(ids for ids in options if len(ids) <= budget)
        assert tok.encode_chat(chat, add_generation_prompt=True, max_tokens=budget) == longest
    with pytest.raises(
        InputError, match=f"last turn with the system messages takes {len(options[-1])}"
    ):
        tok.encode_chat(chat, add_generation_prompt=True, max_tokens=len(options[-1]) - 1)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, UnsupportedError, "no 'default' chat template"),
        (
            {"chat_template": "{{ raise_exception('roles must alternate') }}"},
            InputError,
            "must alternate",
        ),
        ({"chat_template": "{{ 1 + messages }}"}, InputError, "template fails"),
        ({"chat_template": "\n{% if %}"}, FormatError, "line 2 of the chat template"),
        ({"chat_template": "{{ ''.__class__.__mro__ }}"}, InputError, "unsafe"),
        ({"chat_template": "{{ messages.pop() }}"}, InputError, "unsafe"),
        ({"chat_template": "{{ 1 }}", "tools": TOOLS}, InputError, "no use for 'tools'"),
        ({"chat_template": "{{ 1 }}", "max_length": 1}, InputError, "no use for 'max_length'"),
        ({"chat_template": "{{ 1 }}", "tools": [print]}, TypeError, "JSON schema"),
        ({"messages": []}, InputError, "no messages"),
        ({"messages": ["hi"]}, TypeError, "message 0 must be a dict"),
    ],
)
def test_errors(options, error, cause):
    tok = load(config())
    for call in (tok.render_chat, tok.encode_chat):
        with pytest.raises(error, match=cause):
            call(**{"messages": CHAT} | options)


@seeded
def test_the_longest_control_token_is_found(rng):
    tokens = {"".join(rng.choices("ab|", k=rng.randint(1, 5))) for _ in range(rng.randint(1, 30))}
    tokens |= {"c" * size for size in range(1, rng.choice([2, 60]))}
    text = "".join(rng.choices(["a", "b", "|", "c" * 20], k=40))
    plain = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
    assert Controls(tokens).pattern.findall(text) == re.findall(plain, text)
