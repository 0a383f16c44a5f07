"""Conversations, against transformers."""

import gc
import random
import weakref
from functools import cache
from itertools import chain

import pytest
from support import added, config, load, real
from support.chat import masked, say

import bitmill
from bitmill import FormatError, InputError, UnsupportedError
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


def test_a_budget_drops_the_oldest_steps_of_an_agent():
    tok = both()[0]
    steps = [
        [say("assistant", f"call {n}"), say("tool", f"result {n}"), say("tool", "more")]
        for n in range(6)
    ]
    chat = [*CHAT[:4], *chain(*steps)]
    options = [
        tok.encode_chat(chat),
        *(tok.encode_chat([CHAT[0], CHAT[3], *chain(*steps[first:])]) for first in range(6)),
    ]
    for budget in range(len(options[-1]), len(options[0]) + 1):
        longest = next(ids for ids in options if len(ids) <= budget)
        assert tok.encode_chat(chat, max_tokens=budget) == longest
    ids, mask = tok.encode_chat(chat, max_tokens=len(options[-2]), return_assistant_mask=True)
    assert masked(tok, ids, mask) == ["call 4<|im_end|>\n", "call 5<|im_end|>\n"]
    with pytest.raises(InputError, match=f"last step .* takes {len(options[-1])}"):
        tok.encode_chat(chat, max_tokens=len(options[-1]) - 1)


@pytest.mark.parametrize("field", ["content", "reasoning_content", "thinking", "plan"])
def test_continuing_a_named_field(field):
    ours, theirs = both()
    chat = [say("user", "6 x 7?"), say("assistant", "42 ", reasoning="Six sevens ", plan="Add")]
    fields = "<r>{{ m.reasoning_content | trim }}</r>{{ m.plan }}/{{ m.content }}"
    options = {
        "chat_template": "{% for m in messages %}" + fields + "<|im_end|>{% endfor %}",
        "continue_final_message": field,
    }
    text = theirs.apply_chat_template(chat, tokenize=False, **options)
    assert ours.render_chat(chat, **options) == text
    assert ours.encode_chat(chat, **options) == theirs.encode(text, add_special_tokens=False)


def test_unused_tools_and_variables_may_pass():
    tok = both()[0]
    for call in (tok.render_chat, tok.encode_chat):
        assert call(CHAT, TOOLS, enable_thinking=False, unused="ignore") == call(CHAT)
        assert call(CHAT, None, documents=None) == call(CHAT)


@pytest.mark.parametrize("trust", ["assistant", None, [1]])
def test_trust_is_a_list_of_roles(trust):
    with pytest.raises(TypeError, match="list of roles"):
        both()[0].encode_chat(CHAT, trust=trust)


def test_a_tokenizer_that_has_chatted_is_freed():
    tok = load(config())
    tok.encode_chat(CHAT, chat_template="{{ messages }}")
    alive = weakref.ref(tok)
    del tok
    gc.collect()
    assert alive() is None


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
        ({"chat_template": "{{ 1 }}", "unused": "skip"}, InputError, "unused must be"),
        ({"chat_template": "{{ 1 }}", "continue_final_message": "plan"}, InputError, "'plan'"),
        ({"chat_template": "{{ 1 }}", "continue_final_message": True}, InputError, "leaves out"),
        ({"chat_template": "{{ dict.update(messages[0], a=1) }}"}, InputError, "update"),
        ({"chat_template": "{{ messages[0].role._labels[0] }}"}, InputError, "unsafe"),
        ({"chat_template": "{% autoescape 1 %}{% endautoescape %}"}, UnsupportedError, "autoesc"),
        ({"messages": []}, InputError, "no messages"),
        ({"messages": ["hi"]}, TypeError, "message 0 must be a dict"),
    ],
)
def test_errors(options, error, cause):
    tok = load(config())
    for call in (tok.render_chat, tok.encode_chat):
        with pytest.raises(error, match=cause):
            call(**{"messages": CHAT} | options)
