"""Our Unicode tables and conversions, against the references and CPython."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    INSTRUCTION_SETS,
    byte_level,
    config,
    load,
    reference,
    retuned,
    sequence,
    split,
    variants,
)
from tokenizers import normalizers

import bitmill
from bitmill.tokenizer import unicode
from tools import vocabularies
from tools.unicode_tables import EVERYTHING, oniguruma_keeps, rust_keeps

PLAIN = load(config(merges=[], pre_tokenizer=byte_level(regex=False)))  # its ids are the bytes
EVERY_SET = [retuned(PLAIN, name) for name in INSTRUCTION_SETS]


@pytest.mark.slow
@pytest.mark.parametrize(
    "chars",
    [
        *(rf"\p{{{n}}}" for n in ["L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "N", "P", "S", "Han"]),
        r"\s",
        r"\w",
        r"\d",
    ],
)
def test_classes_over_every_code_point(chars):
    steps = sequence(split(chars + "+", "Removed", invert=True), byte_level(regex=False))
    assert "".join(load(config(pre_tokenizer=steps)).split(EVERYTHING)) == oniguruma_keeps(chars)
    ranks = load(b"YQ== 0", pattern=chars + "+")
    assert "".join(ranks.split(EVERYTHING)) == rust_keeps(chars)


PRE_TOKENIZERS = ["BertPreTokenizer", "Whitespace", "UnicodeScripts", "Digits"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", PRE_TOKENIZERS)
def test_pre_tokenizers_over_every_code_point(kind):
    step = {"type": kind, "individual_digits": True}
    content = {"pre_tokenizer": step, "model": {"vocab": {}, "merges": []}}
    tok, right = load(content), reference(content).pre_tokenizer
    assigned = EVERYTHING[:0x32000] + EVERYTHING[0xDF800:0xDFA00]
    for text in (EVERYTHING, "a".join(assigned)):
        same = tok.split(text) == [piece for piece, _ in right.pre_tokenize_str(text)]
        assert same


def bert(*flags):
    names = ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"]
    return {"type": "BertNormalizer", **dict(zip(names, map(bool, flags), strict=True))}


NORMALIZERS = [
    *(
        {"type": kind}
        for kind in ["NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
    ),
    bert(1, 1, 1, 1),
    bert(0, 0, 1, 0),
    bert(1, 0, 0, 1),
]


def check_normalizer(normalizer, texts):
    content = {"normalizer": normalizer, "model": {"vocab": {}, "merges": []}}
    toks, right = variants(load(content))[::2], reference(content).normalizer
    for text in texts:
        same = {"".join(tok.split(text)) for tok in toks} == {right.normalize_str(text)}
        assert same


@pytest.mark.slow
@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=lambda each: each["type"])
def test_normalizers_over_every_code_point(normalizer):
    between_marks = "".join(f"A\u0301{char}\u0334" for char in EVERYTHING[:0x1F000])
    check_normalizer(normalizer, [EVERYTHING, between_marks])


def test_berts_fused_chain_over_every_code_point():
    content = {"normalizer": bert(1, 1, 1, 1), "pre_tokenizer": {"type": "BertPreTokenizer"}}
    content["model"] = {"vocab": {}, "merges": []}
    text, right = "a".join(EVERYTHING[:0x32000]), reference(content)
    pieces = right.pre_tokenizer.pre_tokenize_str(right.normalizer.normalize_str(text))
    same = load(content).split(text) == [piece for piece, _ in pieces]
    assert same


def test_the_character_map_over_every_code_point():
    """A short grapheme that begins with a key loses its mark, which shows where graphemes begin."""
    t5 = json.loads(vocabularies.original("t5-small").read_bytes())["normalizer"]
    contexts = ["ª{}", "{}ª", "{}\u0340", "©{}\u200d™", "{}\u200d™", "क{}\u0958", "{}\u094d\u0958"]
    contexts += ["क\u094d{}\u0958", "{}\u1161", "\r{}"]
    assigned = EVERYTHING[:0x1F800] + EVERYTHING[0xDF800:0xDFA00]
    texts = ("\u0301\n".join(map(context.format, assigned)) for context in contexts)
    check_normalizer(t5, [EVERYTHING, *texts])


@pytest.mark.slow
def test_nfc_of_every_code_point_and_of_sequences(instruction_set):
    tok = load(config(normalizer={"type": "NFC"}))
    rng, forms = random.Random(0), unicode.canonical_forms()
    marks = [form.code for form in forms if form.combining_class]
    jamo = [*range(0x10FF, 0x1200), 0xAC00, 0xAC01, 0xD788, 0xD7A3]
    clusters = []
    for form in forms * 8:
        codes = list(rng.choice([[form.code], form.decomposition, form.pair, rng.sample(jamo, 4)]))
        for mark in rng.sample(marks + [0x301, 0x323, 0x308] * 200, rng.randint(0, 3)):
            codes.insert(rng.randint(0, len(codes)), mark)
        clusters.append("".join(map(chr, codes)))
    decomposed = normalizers.NFD().normalize_str(EVERYTHING)
    ordered = "".join(f"a\u0301{char}\u0334" for char in EVERYTHING[:0x1F000])
    for text in (EVERYTHING, decomposed, ordered, "".join(clusters)):
        same = "".join(tok.split(text)) == normalizers.NFC().normalize_str(text)
        assert same  # a plain flag, so that pytest does not compute a huge diff


WIDTHS = st.sampled_from([0x7F, 0xFF, 0x7FF, 0xFFFF, 0x10FFFF])
SURROGATES = st.sampled_from(["\ud83d", "\ude00", "\ud83d\ude00", "a" * 15, "я", "😀"])


@given(
    WIDTHS.flatmap(lambda top: st.text(st.characters(max_codepoint=top), min_size=20))
    | st.lists(SURROGATES).map("".join)
)
def test_every_form_of_str(text):
    right = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    for tok in EVERY_SET:
        assert bytes(tok.encode(text)) == right.encode()
        assert tok.decode(list(right.encode())) == right


def test_every_code_point_there_and_back():
    for tok in EVERY_SET:
        for text in (EVERYTHING, EVERYTHING[:0xF800], EVERYTHING[:0x100]):
            ids = tok.encode_array(text)
            assert ids.astype("u1").tobytes() == text.encode()
            same = tok.decode(ids) == text
            assert same


def test_invalid_utf8_is_found_where_python_finds_it():
    rng = random.Random(0)
    edge_bytes = bytes.fromhex("41 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")
    toks = [*EVERY_SET, retuned(load(config(merges=[])), window_size=3)]
    for _ in range(8000):
        around = [("я中 😀" * 40)[: rng.randrange(60)].encode() for _ in range(2)]
        data = bytes(rng.choices(edge_bytes, k=rng.randint(1, 4))).join(around)
        for tok in toks:
            assert tok.decode(list(data)) == data.decode(errors="replace")
            if (position := first_fault(data)) is None:
                assert bytes(tok.encode(data)) == data
            else:
                with pytest.raises(bitmill.InputError, match=f"invalid UTF-8 at byte {position};"):
                    tok.encode(data)


def first_fault(data):
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None
