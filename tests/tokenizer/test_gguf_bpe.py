"""What each name of a GGUF pre-tokenizer does. The expected values came from llama.cpp."""

import random

import pytest
from support import variants
from support.gguf import BYTES, CONTROL, NORMAL, PLAIN, hard_text, write

import bitmill
from bitmill import UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.gguf.pre_names import PRE_NAMES, Units

KINDS = {pre: name for name, pre in PRE_NAMES.items()}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def with_all_pairs(folder, name, units, others=()):
    """A file with a merge for any two units, so that each boundary shows."""
    pairs = [(left, right) for left in units for right in units if " " not in left + right]
    random.Random(0).shuffle(pairs)
    tokens = [*others, *units, *map("".join, pairs)]
    merges = list(map(" ".join, pairs))
    return write(folder, "gpt2", tokens, token_merges=merges, tokenizer_pre=name, unk_token_id=0)


def with_words(folder, name, words, model="gpt2", keys=(), others=(), **values):
    """A file whose merges spell each of the words from left to right."""
    merges = dict.fromkeys((word[:at], word[at]) for word in words for at in range(1, len(word)))
    tokens = dict.fromkeys([*others, *"".join(words), *map("".join, merges)])
    lines = list(map(" ".join, merges))
    return write(folder, model, [*tokens], keys, token_merges=lines, tokenizer_pre=name, **values)


def tokens_of(tok, text, **options):
    return [tok.id_to_token(number) for number in tok.encode(text, **options)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for pre, name in KINDS.items() if pre.units is Units.BYTES])
def test_each_kind_over_bytes(tmp_path, checked, name):
    tok, text = checked(with_all_pairs(tmp_path, name, BYTES), "1234"), hard_text()
    bitstreams, *_, automata, _ = variants(tok)
    assert automata.split(text) == bitstreams.split(text)
    assert tok.decode(tok.encode(text, **PLAIN)) == text


@pytest.mark.slow
@pytest.mark.parametrize("fallback", [BYTE_TOKENS, []], ids=["bytes", "no bytes"])
@pytest.mark.parametrize("name", [n for pre, n in KINDS.items() if pre.units is not Units.BYTES])
def test_each_kind_over_characters(tmp_path, checked, name, fallback):
    characters = sorted(set(hard_text("▁")) - set("\0 bあ"))
    tok = checked(with_all_pairs(tmp_path, name, characters, ["[UNK]", *fallback]), "▁", "İ")
    text = hard_text("▁")
    assert all(each.encode(text) == tok.encode(text) for each in variants(tok))


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("afmoe", "a|1|234|567| |890| x|中文"),
        ("tiny_aya", "camelCase's| |12|345"),
        ("superbpe", "two words |12|345²|678"),
        ("tekken-num3", "camel|Case| | |1|234|567"),
        ("pixtral", "camel|Case| |1|2"),
        ("gpt-4o", "e\u0301\u0301a|Ba's| हिन्दी"),
        ("deepseek-v3", "a| ~+|123|4"),
        ("flint", "(camelCase's| |123|4|中文"),
        ("youtu", "camelCase|한글|中文|，。|1|2"),
        ("spark2_5", "a|1|2| .|\n|\n|b"),
        ("jais-2", "a|    |  | b"),
        ("k2-horizon", "a\u200c\u0301b|'ſ|t"),
        ("laguna", "a|.|\n\n| b"),
        ("minicpm5", "a|  |123|4"),
        ("ufakzeka", "Ali|'den"),
        ("zonos3", "two words| ...\n|and |123|4"),
    ],
)
def test_where_a_text_is_split(tmp_path, checked, name, pieces):
    """The merges would join the whole text, and also each suffix of it."""
    spelled = [alphabet.spell(piece.encode()) for piece in pieces.split("|")]
    rests = ["".join(spelled)[at:] for at in range(len("".join(spelled)))]
    tok = checked(with_words(tmp_path, name, rests, others=BYTES), *pieces.split("|"))
    assert tok.split(pieces.replace("|", "")) == pieces.split("|")


@pytest.mark.parametrize(
    ("name", "is_whole"), [("chatglm-bpe", False), ("glm4", True), ("inkling2", True)]
)
def test_which_names_ignore_merges(tmp_path, checked, name, is_whole):
    tok = checked(with_words(tmp_path, name, ["ab"], others=[*BYTES, "abc"]), "abc")
    assert tokens_of(tok, "abc") == (["abc"] if is_whole else ["ab", "c"])


def test_kimi_needs_no_merges(tmp_path, checked):
    assert checked(write(tmp_path, "gpt2", BYTES, tokenizer_pre="kimi-k2")).encode("ab") == [97, 98]


def test_nemotron_removes_a_non_joiner_after_a_bracket(tmp_path, checked):
    tok = checked(with_words(tmp_path, "nemotron-3.5-embed", ["ab"], others=BYTES), "[", "\u200c")
    assert tok.decode(tok.encode("[\u200c<\u200ca\u200c", **PLAIN)) == "[<a\u200c"


def test_gemma_4(tmp_path, checked):
    others, values = ["<bos>", *BYTE_TOKENS], {"bos_token_id": 0, "add_bos_token": False}
    tok = checked(with_words(tmp_path, "", ["a▁b", "\n\n"], "gemma4", others=others, **values))
    text = "a b\n\n\n é"
    assert tokens_of(tok, text) == ["<bos>", "a▁b", "\n\n", "\n", "▁", "<0xC3>", "<0xA9>"]
    assert tok.decode(tok.encode(text, **PLAIN)) == text


@pytest.mark.parametrize(("name", "is_whole"), [("gemma4", True), ("sarvam-moe", False)])
def test_a_run_of_newlines_that_no_merge_makes(tmp_path, checked, name, is_whole):
    path = with_words(tmp_path, name, ["a\n", "b"], others=["\n\n", "bb", *BYTE_TOKENS])
    tok = checked(path)
    tok.save(tmp_path / "image.bitmill")
    run = ["\n\n"] if is_whole else ["\n", "\n"]
    for each in (tok, bitmill.load(tmp_path / "image.bitmill")):
        assert tokens_of(each, "a\n\nbb\n\n\n", **PLAIN) == ["a", *run, "b", "b", *"\n\n\n"]
    if is_whole:
        with pytest.raises(UnsupportedError, match="newlines"):
            tok.save_json(tmp_path / "tokenizer.json")


def test_only_the_start_of_a_text_gets_a_marker(tmp_path, checked):
    keys, others = {"metaspace.prepend_scheme": "first"}, ["</s>", *BYTE_TOKENS]
    tok = checked(with_words(tmp_path, "domyn-small", ["▁a"], keys=keys, others=others), "</s>")
    assert tokens_of(tok, "a</s>a") == tokens_of(tok, " a</s>a") == ["▁a", "</s>", "a"]
    assert tok.decode(tok.encode("a a")) == "a a"


def test_mmbert_marks_each_word(tmp_path, checked):
    types = [CONTROL, *[NORMAL] * 5]
    path = with_words(tmp_path, "mmbert", ["▁a▁", "\n"], others=["<mask>"], token_types=types)
    tok = checked(path, "<mask>")
    assert tokens_of(tok, "a a\na <mask>\na") == ["▁a", "▁a", "\n", "▁a", "<mask>", "\n", "▁a"]


@pytest.mark.parametrize(("lowercase", "last"), [(False, "b"), (True, "ab")])
def test_the_whitespace_model(tmp_path, checked, lowercase, last):
    keys = {"normalizer.lowercase": lowercase}
    tok = checked(with_words(tmp_path, "whitespace", ["ab"], "whitespace", keys))
    assert tokens_of(tok, "ab a b a?b Ab") == ["ab", "a", "b", "a", "b", last]


def test_soprano(tmp_path, checked):
    path = with_words(tmp_path, "soprano", ["i\u0307", "ab"], others=["[UNK]", " "], unk_token_id=0)
    assert tokens_of(checked(path, "İ"), "AB\n İ??") == ["ab", " ", "i", "\u0307", "[UNK]", "[UNK]"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("gemma4", {"keys": {"metaspace.prepend_scheme": "always"}}, "prepend_scheme is 'always'"),
        ("gpt-2", {"keys": {"metaspace.prepend_scheme": "first"}}, "prepend_scheme is 'first'"),
        ("gemma4", {"others": ["<0x80>"]}, "none for 0x81"),
    ],
)
def test_what_is_refused(tmp_path, name, options, cause):
    with pytest.raises(UnsupportedError, match=cause):
        bitmill.load(with_words(tmp_path, name, ["ab"], **options))
