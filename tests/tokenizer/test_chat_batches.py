"""Chats that are rendered from plans, and encoded together, give what `encode_chat` gives."""

import random
from datetime import datetime
from unittest import mock

import pytest
from support import real
from support.chat import TOKEN, byte_pair, random_chat, say, tokenizers_for, with_template

import bitmill
from bitmill.tokenizer.chat.batches import BatchEncoder, Chat
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.tokenizer import core_of
from tools.chat_templates import templates

FAMILIES = ("gemma3", "gptoss_training", "llama3_1_training", "qwen3", "qwen3_training")
SHARES = 8


def expected(tok, chat):
    options = {"return_assistant_mask": True, "trust": ["assistant"], "unused": "ignore"}
    try:
        return tok.encode_chat(chat.messages, chat.tools, **options, **chat.variables)
    except bitmill.BitmillError as error:
        return type(error), str(error)


def found(encoder, chats):
    return [
        (type(each), str(each)) if isinstance(each, Exception) else tuple(a.tolist() for a in each)
        for each in encoder.encode(chats)
    ]


def check(tok, chats):
    results = found(BatchEncoder(core_of(tok), datetime.now()), chats)
    for chat, result in zip(chats, results, strict=True):
        assert result == expected(tok, chat), chat
    return results


def random_chats(seed, count, extra):
    rng = random.Random(seed)
    variables = [{}] * 9 + [{"enable_thinking": False}]
    return [Chat(*random_chat(rng, extra), rng.choice(variables)) for _ in range(count)]


def check_real_template(name, count):
    source = templates()[name]
    tokens = sorted({match[0] for match in TOKEN.finditer(source)})
    extra = [*tokens, *(token[:3] for token in tokens), "</think>", "<tool_response>", "/nothink"]
    check(with_template(tokenizers_for(name)[0], source), random_chats(name, count, extra))


@pytest.mark.parametrize("name", FAMILIES)
def test_real_templates(name):
    check_real_template(name, 60)


@pytest.mark.slow
@pytest.mark.parametrize("share", range(SHARES))
def test_many_real_templates(share):
    for name in sorted(templates())[share :: 5 * SHARES]:
        check_real_template(name, 40)


@pytest.mark.parametrize(
    ("vocabulary", "template"),
    [("qwen", "qwen2_5_training"), ("mistral-v1", "mistral"), ("mistral-v1", "mistral_training")],
)
def test_real_vocabularies(vocabulary, template):
    tok = with_template(real(vocabulary), templates()[template])
    check(tok, random_chats(1, 80, ["<|im_end|>", "</s>", "<unk>", "e\u0301", "\u0301", "\ud800"]))


# Each is written for every message, whose content is `c`.
EXPRESSIONS = [
    *("c | trim", "c | lower", "c.upper()", "c[1:]", "c[::-1]", "c[0]", "c[9] is defined"),
    *("c | length", "c | length > 3", "c | first", "c | last", "c | list", "c | reverse"),
    *("c | replace('x', '')", "c.replace('x', '|end|')", "c.replace('', '<')", "c.split('x')"),
    *("c.split('x') | join", "c.split()[-1]", "c.split() | length", "c.splitlines() | sort"),
    *("('<' + c + '|>') | trim", "'<|' ~ c ~ '|>'", "'<|%s|>' % c", "'<|{}|>'.format(c)"),
    *("c == 'a'", "c in ['a', 'b']", "c in 'a b'", "'a' in c", "c in {'a': 1}", "c < 'b'"),
    *("c == messages[0].content", "{'a': 1}[c]", "c or 'none'", "c | default('none', true)"),
    *("c is string", "c is sequence", "c is iterable", "c is mapping", "c is lower"),
    *("c | int", "c | int(7)", "'abc'[c | length]", "c | length is sameas 1", "c * 2"),
    *("c | tojson", "m | tojson", "[c] | string", "c | e", "c | safe + '<'", "('<' | safe) + c"),
    *("(c | attr('strip'))()", "c['strip']()", "c.nothing", "c.strip is callable", "c.title()"),
    *("[c, 'B'] | max", "[c, 'a'] | unique | list", "[c] | map('trim') | join", "c.isspace()"),
    *("c.startswith(('a', '<'))", "'a b'.startswith(c)", "'-'.join([c, c])", "c | indent"),
    *("('x' + c + ' ') | trim", "(' ' + c + ' ' + c).strip(' a')", "c[c.strip() | length :]"),
    *("(c + 'x ').rstrip(' x')", "('' + c) | length", "(c ~ 'x').replace('x', 'y') == 'ay'"),
    *("m.data", "m.data | tojson", "m.data | tojson(indent=2)", "m.data is number"),
    *("m.data.k", "m.data['k'] is none", "m.data.get('k', 'no')", "m.data | items | list"),
    *("m.data | list", "m.data.values() | join", "m.data | dictsort", "'k' in m.data"),
    "'yes' if m.data.real else 'no'",
    *("m.data == 1", "m.data + 1", "m.data[0]", "namespace(m.data).k", "m.data is true"),
]
CONTENTS = [
    "a",
    "b",
    "A",
    "a b",
    " a ",
    "",
    " ",
    "7",
    "end",
    "<|end|>",
    "<|exnd|>",
    "<x>",
    "<|END|>",
]
DATA = [{"k": "a"}, {"k": "<|end|>"}, {"k": None}, {"j": 1}, {}, [], [""], [1], 1, 2, 1.0, True]
DATA += [0, {"k": datetime(2000, 1, 1)}]


@pytest.mark.parametrize(
    "marks", ["{% generation %}{}{% endgeneration %}", pytest.param("{}", marks=pytest.mark.slow)]
)
def test_whatever_a_template_does_with_a_value(marks):
    tok, _ = byte_pair(("<s>", "</s>", "<|end|>"))
    for expression in EXPRESSIONS:
        written = f"{{{{ {expression} }}}}<|end|>"
        source = (
            "{% for m in messages %}{% set c = m.content %}{{ m.role }}:"
            f"{{% if m.role == 'user' %}}{written}{{% else %}}{marks.replace('{}', written)}"
            "{% endif %}{% endfor %}"
        )
        fields = [{"content": "a", "data": data} for data in DATA]
        if "m.data" not in expression:
            fields = [{"content": content} for content in CONTENTS]
        chats = [Chat([{"role": r} | f for r in ("user", "assistant")], None, {}) for f in fields]
        check(with_template(tok, source), chats)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_template_does_not_run_again_for_a_similar_chat(name):
    tok = with_template(tokenizers_for(name)[0], templates()[name])
    chats = [Chat([say("user", f"x < {n}?"), say("assistant", "y" * n)], None, {}) for n in (1, 50)]
    encoder = BatchEncoder(core_of(tok), datetime.now())
    found(encoder, chats[:1])
    with mock.patch.object(Template, "render", side_effect=AssertionError):
        results = found(encoder, chats[1:])
    assert results == [expected(tok, chats[1])]


@pytest.mark.parametrize(
    "body",
    [
        "{% for _ in range(999) %}{{ ns.c }}{% endfor %}",
        "{% for _ in range(12) %}{% set ns.c = (ns.c + ns.c) | trim %}{% endfor %}{{ ns.c }}",
    ],
)
def test_a_plan_from_a_short_chat_does_not_lift_the_limits(body):
    source = "{% set ns = namespace(c=messages[0].content) %}{% generation %}.{% endgeneration %}"
    tok = with_template(byte_pair(("<s>", "</s>"))[0], source + body)
    chats = [Chat([say("user", "a" * size)], None, {}) for size in (1, 100_000)]
    assert check(tok, chats)[1][0] is bitmill.LimitError
