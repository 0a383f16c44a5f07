"""Split patterns in both dialects, against the regex engines of the references."""

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from support import (
    byte_level,
    config,
    counters,
    load,
    rank_file,
    reference,
    retuned,
    sequence,
    split,
    splits,
)

import bitmill
from bitmill.tokenizer.patterns import backtracking
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.patterns.syntax import can_be_empty
from bitmill.tokenizer.spec import Dialect, Pattern

BYTE_RANKS = {bytes([byte]): byte for byte in range(256)}

CLASSES = [
    *"ab 1é.",
    r"\n",
    r"\s",
    r"\S",
    r"\w",
    r"\d",
    r"\p{L}",
    r"\P{Lu}",
    "[ab]",
    "[^a\\n]",
    "(?i:a)",
]
ASSERTIONS = [
    "^",
    "$",
    r"\A",
    r"\z",
    r"\b",
    r"\B",
    r"(?!\S)",
    "(?=a)",
    "(?<=b)",
    "(?<! )",
    "(?=ab)",
    *[r"(?=\s|$)", r"(?!a|\b)", r"(?<=^|b)", r"(?<!\A|a)", r"(?!\S+)", r"(?=(a))"],
]
QUANTIFIERS = ["?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,3}", "{2,}", "{1,2}?"]


def _grown(parts):
    # A repeat's body always consumes: the engines disagree among themselves on empty turns.
    solid = st.tuples(st.sampled_from(CLASSES), parts | st.just("")).map("".join)
    return st.one_of(
        st.lists(parts | st.sampled_from(ASSERTIONS), min_size=2, max_size=3).map("".join),
        st.lists(parts, min_size=2, max_size=3).map(lambda options: f"(?:{'|'.join(options)})"),
        st.builds("(?:{}){}".format, solid, st.sampled_from(QUANTIFIERS)),
        st.builds("{}{}".format, st.sampled_from(CLASSES), st.sampled_from(QUANTIFIERS)),
        parts.map("(?>{})".format),
    )


PATTERNS = st.lists(
    st.recursive(st.sampled_from(CLASSES), _grown, max_leaves=5), min_size=1, max_size=3
).map("|".join)
TEXTS = st.lists(st.text("aab  1\nA.é中", max_size=24), min_size=8, max_size=8)
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def check_oniguruma(step, texts):
    tok = load(config(pre_tokenizer=sequence(step, byte_level(regex=False))))
    splitter = reference(config(pre_tokenizer=step)).pre_tokenizer
    for text in texts:
        right = [piece for piece, _ in splitter.pre_tokenize_str(text)]
        assert tok.split(text) == right
        assert retuned(tok, window_size=1).split(text) == right


def check_rust(pattern, texts):
    tok = load(rank_file(BYTE_RANKS), pattern=pattern)
    ranks = dict(BYTE_RANKS)  # with every substring a token, each match is one token
    for text in texts:
        for start in range(len(text)):
            for stop in range(start, len(text)):
                ranks.setdefault(text[start : stop + 1].encode(), len(ranks))
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for text in texts:
        right = [encoding.decode([token]) for token in encoding.encode_ordinary(text)]
        assert tok.split(text) == right
        assert retuned(tok, window_size=1).split(text) == right


@given(PATTERNS, st.sampled_from(BEHAVIORS), st.booleans(), TEXTS)
def test_random_patterns_of_tokenizers(pattern, behavior, invert, texts):
    check_oniguruma(split(pattern, behavior, invert), texts)


@given(PATTERNS, TEXTS)
def test_random_patterns_of_tiktoken(pattern, texts):
    if can_be_empty(parse(Pattern(pattern, Dialect.RUST))):
        pattern = f"(?:{pattern})."  # tiktoken panics on an empty match
    check_rust(pattern, texts)


IN_BOTH = [
    *[
        r"\pL+",
        r"a{2}?",
        r"a{",
        r"a{x}",
        r"a(?i)b|c",
        r"[a-c&&b-d]+",
        r"[a-c--b]+",
        r"[a[bc]]+",
        r"[]a]+",
        r"[^]a]+",
        r"[a-]+",
        r"[a-c-e]+",
    ],
    *[
        r"\h+",
        r"\R",
        r".",
        r"(?m).",
        r"\N\O",
        r"\p{^L}",
        r"\p{han}+",
        r"\p{Letter}",
        r"\p{Punct}+",
        r"[[:punct:]]+",
        r"[[:^alpha:]]+",
    ],
    *[
        r"\x{e9}|\u00df|\x61",
        r"\e|\a|\f|\v|\t",
        r"[\b]",
        r"\w+",
        r"[\w]+",
        r"\W",
        r"\b.",
        r"\d+",
        r"\<a\>",
        r"a\Z",
        r"\n^",
        r"(?m)\n^",
        r".$",
    ],
    *[
        r"(?i)\p{Lu}+",
        r"(?i)[\p{Lu}]+",
        r"(?i)\P{Lu}",
        r"(?i)[\P{Lu}]",
        r"(?i)[^a]",
        r"(?i)[^[^a]]",
        r"(?i)[a-z]+",
    ],
    *[
        r"(?i)ß",
        r"(?i)[ß]",
        r"(?i)ß+",
        r"(?i)ss",
        r"(?i)sss",
        r"(?i)i",
        r"(?i:a)b",
        r"(a(?i)b)c",
        r"(?i)a(?-i:b)",
        r"a(?#c)+",
    ],
    *[
        r"a{1,2}{2}",
        r"\s{2}+",
        r"a{1,3}+a",
        r"(a)\1",
        r"(?<n>b)\k<n>",
        r"(?<=ab)c",
        r"\d{1,3}(?=(?:\d{3})*\b)",
    ],
    "(?x) a b # c",
    "(?x)[a b]+",
    "(?x)a\fb",
    "[--a]+",
    "(?i)(?:s)s",
]
SAMPLES = [
    "aaaa{2} a{x} abc]bb-e aB aBC cd",
    "pLL ssß ẞSS ſs iIıİ K é中²\u200d",
    "1234567 !$+«© <a> \x1b\a\f\v\t\b",
    "a\r\n\n     a\n",
    "a\n\n",
]


@pytest.mark.parametrize("pattern", [*IN_BOTH, r"\xc3\xa9", r"\141", "a{,2}", "a+*", "b*"])
def test_syntax_of_tokenizers(pattern):
    check_oniguruma(split(pattern, "Removed", invert=True), SAMPLES)


@pytest.mark.parametrize(
    "pattern", [*IN_BOTH, r"\xe9|\u{df}", r"\p{Script=Han}", "(?s).", "(?P<n>a)", "[a-c~~b-d]"]
)
def test_syntax_of_tiktoken(pattern):
    check_rust(pattern, SAMPLES)


@pytest.mark.parametrize("string", ["a", "{2}", ". ", "", "\n"])
def test_a_string_is_no_regex(string):
    check_oniguruma(split(string, kind="String"), SAMPLES)


@pytest.mark.parametrize(
    ("pattern", "backtracks"),
    [
        (r"^\p{Han}++|\b\w+?\b|(?<!\d)\d{2,5}$|\s+(?=\s|$)", False),
        (r"(a)\1", True),
        ("(?=ab).", True),
        ("[ab]*a[ab]{20}", True),  # a million states
    ],
)
def test_only_what_no_automaton_holds_backtracks(pattern, backtracks):
    tok = load(config(pre_tokenizer=splits(pattern)))
    tok.encode("aab")
    assert bool(counters(tok)["backtracking_bytes"]) == backtracks
    assert bool(counters(tok)["automaton_bytes"]) != backtracks


@pytest.mark.parametrize("pattern", ["a*b|a", "(?:aaa)*b|aa", "a+b"])
def test_a_scan_that_overshoots_is_not_repeated(pattern):
    check_oniguruma(split(pattern), ["a" * 700, "a" * 700 + "b" + "a" * 300, "a" * 301 + "cab"])
    text = "a" * 2_000_000  # scanning on from each letter would take hours
    assert len(load(config(pre_tokenizer=splits(pattern))).encode(text)) == len(text)


def test_runaway_backtracking_is_stopped(monkeypatch):
    monkeypatch.setattr(backtracking, "TIMEOUT_SECONDS", 0.05)
    tok = load(config(pre_tokenizer=splits(r"(a|aa)+\1(?=bc)")))
    with pytest.raises(bitmill.LimitError, match="backtracked"):
        tok.encode("a" * 5000)


@pytest.mark.parametrize(
    ("pattern", "error", "cause"),
    [
        ("(a", bitmill.FormatError, "never closed"),
        ("[a", bitmill.FormatError, "never closed"),
        ("a)", bitmill.FormatError, "closes nothing"),
        ("*a", bitmill.FormatError, "nothing to repeat"),
        ("[z-a]", bitmill.FormatError, "backwards"),
        ("a\\", bitmill.FormatError, "ends too early"),
        (r"\x{110000}", bitmill.FormatError, "not a valid code point"),
        (r"\1", bitmill.FormatError, "no earlier group"),
        (r"\p{Klingon}", bitmill.UnsupportedError, "Klingon"),
        (r"\X", bitmill.UnsupportedError, r"escape \\X"),
        ("(?~a)", bitmill.UnsupportedError, "group"),
        ("(?W)a", bitmill.UnsupportedError, "flag 'W'"),
        ("(" * 500 + ")" * 500, bitmill.LimitError, "nests"),
        ("a{999999}", bitmill.LimitError, "count"),
        ("(?:(?:a{9999}){9999}){9999}", bitmill.LimitError, "repeats"),
        ("(?:(?:(?:){9999}){9999}){9999}", bitmill.LimitError, "repeats"),
    ],
)
def test_a_bad_pattern_names_its_fault(pattern, error, cause):
    with pytest.raises(error, match=cause):
        load(config(pre_tokenizer=splits(pattern)))


@pytest.mark.parametrize("pattern", [r"\b{start}a", "a{,}", "(?x)a{1, 2}"])
def test_rarer_braces_of_tiktoken_are_refused(pattern):
    with pytest.raises(bitmill.UnsupportedError, match="the syntax"):
        load(rank_file(BYTE_RANKS), pattern=pattern)
