"""A template can neither hang the process nor fill its memory."""

import pytest
from support import config, load
from support.chat import say

from bitmill import LimitError
from bitmill.tokenizer.chat import limits

HUGE = 10**12


def repeated(start, change, times=200, then=""):
    """Sets `n.v` to `start`, and then again and again to `change`."""
    loop = f"{{% for _ in range({times}) %}}{{% set n.v = {change} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}{then}"


def for_ever(body):
    return "{% for a in range(99999) %}{% for b in range(99999) %}" + body + "{% endfor %}" * 2


ONE_CALL = [
    *(f"'a' * {HUGE}", f"{HUGE} * [1]", f"9 ** {HUGE}", f"'a' | center({HUGE})", f"range({HUGE})"),
    *(f"'a'.{method}({HUGE})" for method in ("ljust", "rjust", "center", "zfill")),
    *(f"'\\t'.expandtabs({2**30})", f"'a\\nb' | indent({HUGE})", f"[[1]] | tojson(indent={HUGE})"),
    *(f"'%{HUGE}s' % 1", f"'%*s' % ({HUGE}, 1)", f"'%.{HUGE}f' | format(1)", f"'%{HUGE}d' is odd"),
    *(f"'{{:{HUGE}}}'.format(1)", "'{:{}{}}'.format(1, 999999, 999999)", f"1 | round(-{HUGE})"),
    *(
        f"[1] | batch({HUGE}, 0) | list",
        f"[] | slice({HUGE}) | list",
        f"(1).to_bytes({HUGE}, 'big')",
    ),
    *("L.replace('a', L)", "L | replace('', L)", "L | join(L)", "L.join(L)", "(L | safe).join(L)"),
    *(
        "L.translate({97: L})",
        "L | wordwrap(1, wrapstring=L)",
        "L | urlize",
        "L | int(base=16) // 7",
    ),
    *(f"['a'] | map('center', {HUGE}) | list", "([[0] * 999] * 9999) | sum(start=[])"),
    *("(L * 9).strip('b' * 99999 ~ 'a')", "L.encode('punycode')", "([L] * 9999) | string"),
    *(f"'%0-{HUGE}d' % 1", "'{:{:9>12}}'.format(1, 9)", "'{:{:.0f}}'.format(1, 1e12)"),
    *("L[:9999].encode('idna')", "[L * 10, L] is lower", "[].index([L * 10, L])"),
    "dict.fromkeys(range(0, 99999 * (2**61 - 1), 2**61 - 1))",
    "'a' | wordwrap(wrapstring=namespace(join='{0[0]:999999999999}'.format))",
    "('%' ~ messages[0].sign ~ 's') % 1",
]
# Lists that hold each other twice over are small, but vast to whatever visits all they hold.
VISITS = [
    *("n.v", "n", "n.v | tojson", "n.v == n.v[::-1]", "n.v in [n.v[::-1]]", "{n.v: 1}", "{}[n.v]"),
    *("n.v in {}", "[n.v, n.v] | sort", "[n.v].index(n.v)", "n.v is eq(n.v)", "'%s' % [n.v]"),
    *(
        "raise_exception(n.v)",
        "{}.get(n.v)",
        "dict([(n.v, 1)])",
        "n.v ~ ''",
        "[n.v] | unique | list",
    ),
    *("1 | attr(n.v)", "[1] | map(n.v) | list", "[{}] | selectattr('a', n.v) | list"),
    *("'{0.current}'.format(cycler(n.v))", "'{0.current!r}'.format(cycler(n.v))"),
]
TEMPLATES = [
    *("{% set L = 'a' * 99999 %}{{ " + call + " }}" for call in ONE_CALL),
    *(repeated("()", "(n.v, n.v)", then="{{ " + visit + " }}") for visit in VISITS),
    *(repeated("'ab'", change) for change in ("n.v ~ n.v", "n.v + n.v", "'%s%s' % (n.v, n.v)")),
    *(repeated("'ab'", change) for change in ("[n.v, n.v] | join", "n.v | tojson", "n.v | pprint")),
    repeated("[1]", "n.v + n.v"),
    repeated("3", "n.v * n.v"),
    "{% set big = 2**8000 %}" + repeated("[]", "[n.v, -big]"),
    repeated("[]", "[n.v" + ", {}" * 99 + "]"),
    repeated("[]", "n.v + ['a' * 9999 ~ _]", times=9999),
    repeated("range(9999)", "n.v | select", then="{{ n.v | list }}"),
    for_ever(""),
    for_ever("{{ 'a' * 9999 }}"),
    for_ever("").replace("b in range(99999)", "b in range(99999) if false"),
    "{% set L = 'a' * 99999 %}" + for_ever("{{ 'ab' in L }}"),
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(99) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% for a in [0, 0] recursive %}{{ loop([0, 0]) if loop.depth < 99 }}{% endfor %}",
    "{{ " + "(" * 999 + "1" + ")" * 999 + " }}",
    "{{ " + "9" * 9999 + " }}",
    "{{ 1 }}" * 99999,
    "".join(f"{{% if a %}}{{% set v{number} = 1 %}}{{% endif %}}" for number in range(999)),
]


@pytest.fixture(scope="module")
def tok():
    return load(config())


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template[-60:])
def test_a_template_is_stopped(tok, template, monkeypatch):
    monkeypatch.setattr(limits, "STEPS", 2**17)  # reaches the same error sooner
    monkeypatch.setattr(limits, "CHARACTERS", 2**21)
    with pytest.raises(LimitError, match="chat template"):
        tok.encode_chat([say("user", "Hi", sign="-" * 12)], chat_template=template)


@pytest.mark.parametrize(
    "template", [for_ever(""), for_ever("{{ 'a' * 9999 }}")], ids=["work", "text"]
)
def test_the_real_limits_are_reached(tok, template):
    with pytest.raises(LimitError):
        tok.render_chat([say("user", "Hi")], chat_template=template)


def test_the_limits_grow_with_the_chat(tok):
    content = "tide " * (limits.CHARACTERS // 4)
    template = "{{ '<' + messages[0].content | trim + '>' }}"
    assert tok.render_chat([say("user", content)], chat_template=template) == f"<{content.strip()}>"


def test_text_that_is_replaced_is_not_held(tok):
    template = repeated("''", "n.v ~ 'a' * 1000", times=500, then="{{ n.v | length }}")
    assert limits.CHARACTERS < 1000 * 500**2 // 2
    assert tok.render_chat([say("user", "Hi")], chat_template=template) == "500000"
