"""The C interface gives the results of Python's Tokenizer."""

import ctypes
import json
import lzma
import random
import re
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from itertools import product
from pathlib import Path

import pytest
import xxhash
from support import (
    added,
    config,
    documents,
    families,
    load,
    real,
    real_file,
    seeded,
    sentencepieces,
    splits,
)
from support.c_library import C, CError, Text, text_array
from support.c_tokenizer import CTokenizer
from support.decoders import FALLBACK, FUSE, STRIP, replacing, with_decoders
from support.families import BYTE_TOKENS, flag, random_text
from support.generations import TEXT

from bitmill import InputError
from bitmill.image.file import image_bytes, read_image
from bitmill.tokenizer.alignment import SPACES

REAL = [
    ("gpt2", "tokenizer.json"),
    ("roberta-base", "tokenizer.json"),
    ("cl100k", "ranks.tiktoken"),
    ("mistral-v1", "tokenizer.json"),
    ("mistral-v3", "tokenizer.model"),
    ("bert-base-uncased", "vocab.txt"),
    ("t5-small", "tokenizer.json"),
    ("t5-small", "spiece.model"),
    ("rwkv", "rwkv_vocab_v20230424.txt"),
]
PARSING = {None: 0, True: C.PARSE_SPECIAL_TOKENS, False: C.NO_PARSE_SPECIAL_TOKENS}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
END_WORDS = {"type": "BPEDecoder", "suffix": "</w>"}


@pytest.fixture
def in_c(library, tmp_path):
    def save_and_open(tok):
        tok.save(path := tmp_path / "模型.bitmill")
        return CTokenizer(library, path)

    return save_and_open


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    load(config(added_tokens=[added("<s>")])).save(path := tmp_path_factory.mktemp("c") / "image")
    return path.read_bytes()


@contextmanager
def fails(status, message):
    with pytest.raises(CError, match=message) as caught:
        yield
    assert caught.value.status == status


def check_encoding(ours, tok, texts, add, parse):
    flags = PARSING[parse] | (0 if add else C.NO_ADD_SPECIAL_TOKENS)
    options = {"add_special_tokens": add, "parse_special_tokens": parse}
    ids = [tok.encode(text, **options) for text in texts]
    offsets = [tok.encode_with_offsets(text, **options).byte_offsets.tolist() for text in texts]
    assert [ours.encode(text, flags) for text in texts] == [([each], None) for each in ids]
    assert ours.encode(texts[0], flags | C.OFFSETS) == (ids[:1], offsets[:1])
    assert ours.encode_batch(texts, flags) == (ids, None)
    assert ours.encode_batch(texts, flags | C.OFFSETS, threads=3) == (ids, offsets)
    assert ours.count(texts, flags, threads=3) == list(map(len, ids))
    return ids


def check_decoding(ours, tok, ids, rng):
    skips = flag(rng)
    flags = C.SKIP_UNKNOWN_IDS | skips * C.SKIP_SPECIAL_TOKENS
    options = {"skip_special_tokens": skips, "unknown_ids": "skip"}
    text = tok.decode(ids, **options)
    assert ours.decode(ids, flags) == text, ids

    cut = rng.choice([0, rng.randint(0, len(ids))])
    places = rng.sample(range(len(text)), min(len(text), rng.choice([0, 0, 2])))
    stops = [text[at : at + rng.randint(1, 4)] + rng.choice(["", "?"]) for at in places]
    right = tok.decode_stream(ids[:cut], stop=stops, **options)
    with ours.stream(ids[:cut], stops, flags) as step:
        for number in [*ids[cut:], None, *ids[:3], None]:
            part = right.flush() if number is None else right.push(number)
            assert step(number) == (part, right.stopped), (ids, cut, stops)


def check_look_ups(ours, tok, ids):
    assert ours.facts() == (tok.vocab_size, tok.bos_id, tok.eos_id, tok.pad_id)
    for number in [*ids, 0, tok.vocab_size - 1, tok.vocab_size, 2**32 - 1]:
        token = tok.id_to_token(number)
        assert ours.id_to_token(number) == token
        assert ours.token_bytes(number) == tok.token_bytes(number)
        for name in ("", "\U0010ffff") if token is None else (token, token + "a", token[:-1]):
            assert ours.token_to_id(name) == tok.token_to_id(name)


def strayed(rng, tok, ids):
    """A part of the ids, which begins anywhere and has others among them."""
    start, rate = rng.randint(0, len(ids)), rng.choice([0, 0.2, 1])
    limit = rng.choice([tok.vocab_size + 2, 1100])  # special and byte tokens tend to come first
    return [rng.randrange(limit) if flag(rng, rate) else n for n in ids[start : start + 12]]


@pytest.mark.parametrize(("name", "file"), REAL)
def test_real_vocabularies(name, file, in_c):
    tok, rng = real_file(name, file), random.Random(0)
    ours = in_c(tok)
    awkward = [TEXT, "", " ", "  a \u3000<mask>  b\x00", *(f" {t} " for t in tok.special_tokens)]
    for add, parse in product([True, False], PARSING):
        check_encoding(ours, tok, awkward[:12], add, parse)
    texts = [*documents()[::9], "".join(documents()[:30])]
    for ids in check_encoding(ours, tok, texts, True, None):
        assert ours.decode(ids) == tok.decode(ids)
    sound = tok.encode(TEXT)
    for _ in range(400):
        check_decoding(ours, tok, strayed(rng, tok, sound), rng)
    check_look_ups(ours, tok, [*rng.sample(range(tok.vocab_size), 500), *sound])
    for number in range(0, tok.vocab_size, 7):
        ids = [number, sound[2]]
        assert ours.decode(ids, C.SKIP_UNKNOWN_IDS) == tok.decode(ids, unknown_ids="skip")


def check_random(in_c, tok, atoms, rng):
    compiled = tok._core.compiled
    if compiled.matchers:
        with fails(C.ERROR_UNSUPPORTED, "pattern that runs only in Python"):
            in_c(tok)
        return
    ours, texts = in_c(tok), [random_text(rng, atoms) for _ in range(8)]
    rows = check_encoding(ours, tok, texts, flag(rng), rng.choice(list(PARSING)))
    check_look_ups(ours, tok, [*rows[0][:10], *range(tok.vocab_size)[-5:]])
    try:
        ours.decode([])
    except CError as error:
        refusal = error.status, compiled.decoding == "tokens" or "byte tokens" in str(error)
        assert refusal == (C.ERROR_UNSUPPORTED, True)
        return
    for ids in rows:
        check_decoding(ours, tok, ids, rng)
        check_decoding(ours, tok, strayed(rng, tok, ids), rng)


@pytest.mark.parametrize("family", ["bpe", "unigram", "word_piece", "word_level"])
@seeded
def test_random_pipelines(family, in_c, rng):
    atoms, pipeline = [*rng.sample(families.ATOMS, 9), " ", "a"], families.random_pipeline(rng)
    roberta = {"type": "RobertaProcessing", "cls": ["c", 0], "sep": ["s", 0], "trim_offsets": True}
    if flag(rng, 0.4):
        pipeline["post_processor"] = roberta | {"add_prefix_space": flag(rng)}
    model = getattr(families, family)(rng, families.sample_words(rng, pipeline, atoms))
    atoms += [token["content"] for token in pipeline["added_tokens"]]
    check_random(in_c, load(pipeline | {"model": model}), atoms, rng)


@pytest.mark.parametrize("kind", [1, 2])
@seeded
def test_random_sentencepiece_models(kind, in_c, rng):
    atoms = rng.sample(sentencepieces.ATOMS, 12)
    tok = load(sentencepieces.random_model(rng, atoms, kind))
    check_random(in_c, tok, sentencepieces.ATOMS, rng)


@pytest.mark.parametrize(
    "decoders",
    [
        [],
        [END_WORDS],
        [METASPACE],
        [METASPACE, FALLBACK, FUSE],
        [{"type": "WordPiece", "prefix": "##", "cleanup": True}],
        [replacing("▁", ""), FALLBACK],
        [replacing("▁", " "), FALLBACK, FUSE, STRIP | {"stop": 0}],
    ],
)
def test_decoders_on_awkward_tokens(decoders, in_c):
    words = ["a", "▁", "▁a", "a▁b", "▁▁", "##", "##b", ".", "n't", "a</w>", "</w>", "中", " "]
    some_bytes = [BYTE_TOKENS[byte] for byte in b" A\xe4\xb8\xad\xed\xa0\xf0\xff"]
    tok, rng = with_decoders(words + some_bytes, *decoders), random.Random(0)
    ours = in_c(tok)
    for _ in range(1000):
        check_decoding(ours, tok, rng.choices(range(tok.vocab_size + 1), k=rng.randint(0, 6)), rng)


@pytest.mark.parametrize(
    ("decoders", "cause"),
    [
        ([FUSE, replacing("ab", "c")], "Fuse, then Replace"),
        ([END_WORDS], "'</w>' before its end"),
        ([METASPACE, FALLBACK], "byte tokens"),
    ],
)
def test_decoders_that_need_python(decoders, cause, in_c):
    ours = in_c(with_decoders(["a", "b", "a</w>b", "▁<0x41>"], *decoders))
    assert ours.encode("b") == ([[1]], None)
    with fails(C.ERROR_UNSUPPORTED, f"only in Python.*{cause}"):
        ours.decode([0])
    with fails(C.ERROR_UNSUPPORTED, cause), ours.stream():
        pass


def test_a_pattern_that_needs_python(in_c):
    with fails(C.ERROR_UNSUPPORTED, "only in Python"):
        in_c(load(config(pre_tokenizer=splits(r"(\w)\1| ?\w+"))))


def test_the_spaces_that_are_trimmed_are_those_of_python():
    assert set(SPACES) == {"Ġ", *filter(str.isspace, map(chr, range(sys.maxunicode + 1)))}


def test_a_model_of_any_bytes(in_c):
    tok = real_file("rwkv", "rwkv_vocab_v20230424.txt")
    check_encoding(in_c(tok), tok, [b"a\xff\xe4\xb8 b", b"\x80\x80a\xf0", b"\xad"], True, None)


def test_bad_input(library, image):
    ours, texts = CTokenizer(library, image), [b"a" * 70_000, b"b", b"ab\xff"]
    for flags in (0, C.OFFSETS):
        with fails(C.ERROR_INPUT, "text 2: invalid UTF-8 at byte 2"):
            ours.encode_batch(texts, flags)
        with fails(C.ERROR_INPUT, "invalid UTF-8 at byte 2"):
            ours.encode(texts[2], flags)
        assert ours.encode_batch([], flags) == ([], [] if flags else None)
    with fails(C.ERROR_INPUT, "text 2: invalid UTF-8 at byte 2"):
        ours.count(texts)
    assert ours.count([]) == []
    for position in (0, 600):
        with fails(C.ERROR_INPUT, f"id 999 is not .* position {position}"):
            ours.decode([97] * position + [999])
    for prompt, stop, message in (([999], "a", "prompt"), ([], "", "empty"), ([], b"\xe4", "UTF")):
        with fails(C.ERROR_INPUT, message), ours.stream(prompt, [stop]):
            pass
    with ours.stream([0xC3]) as step:
        with fails(C.ERROR_INPUT, "id 999"):
            step(999)
        assert step(0xA9) == ("é", None)


def test_bad_arguments(library, image):
    ours, text, texts = CTokenizer(library, image), Text.of("a"), text_array(["a"])
    handle, both = ours.handle, C.PARSE_SPECIAL_TOKENS | C.NO_PARSE_SPECIAL_TOKENS
    for message, *call in [
        ("path is null", "tokenizer_open", None),
        ("image is null", "tokenizer_from_memory", None, 500),
        ("cannot have a size", "tokenizer_from_memory", image, 2**63),
        ("tokenizer is null", "encode", None, text, 0),
        ("text is null", "encode", handle, Text(None, 1), 0),
        ("cannot have a size", "encode", handle, Text(text.data, 2**64 - 1), 0),
        ("flag 16", "encode", handle, text, C.SKIP_SPECIAL_TOKENS),
        ("contradict", "encode", handle, text, both),
        ("texts is null", "encode_batch", handle, None, 1, 0, 0),
        ("cannot have a size", "encode_batch", handle, texts, 2**60, 0, 0),
        ("ids is null", "decode", handle, None, 1, 0),
        ("flag 8", "decode", handle, None, 0, C.OFFSETS),
        ("stops is null", "stream_new", handle, None, 0, None, 1, 0),
        ("tokenizer is null", "id_to_token", None, 0),
    ]:
        with fails(C.ERROR_ARGUMENT, message):
            library.make(*call)
    for message, *call in [
        ("batch is null", "encode", handle, text, 0, None),
        ("counts is null", "count", handle, texts, 1, 0, 0, None),
        ("flag 8", "count", handle, None, 0, C.OFFSETS, 0, None),
        ("id is null", "token_to_id", handle, text, None),
        ("stream is null", "stream_push", None, 0, ctypes.byref(Text())),
    ]:
        with fails(C.ERROR_ARGUMENT, message):
            library.call(*call)
    assert library.encode(None, text, 0, None, None) == C.ERROR_ARGUMENT
    assert (library.vocab_size(None), library.eos_id(None), library.batch_ids(None)) == (
        0,
        -1,
        None,
    )


def test_files_that_cannot_be_opened(library, image, tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with fails(C.ERROR_FILE, f"cannot read .*{path.name}"):
            CTokenizer(library, path)
    for content, status, message in [
        (b"", C.ERROR_FORMAT, "not a bitmill image"),
        (json.dumps(config()).encode(), C.ERROR_FORMAT, "bitmill compile"),
        (image[:-1], C.ERROR_FORMAT, "truncated"),
        (image[:-1] + b"a", C.ERROR_FORMAT, "checksum"),
        (image[:8] + b"\2" + image[9:], C.ERROR_VERSION, "later release"),
        (image_bytes({"kind": "forest"}), C.ERROR_FORMAT, "not the image of a tokenizer"),
    ]:
        (tmp_path / "file").write_bytes(content)
        for source in (content, tmp_path / "file"):
            with fails(status, message):
                CTokenizer(library, source)


def test_the_checksum_at_each_size(library):
    """XXH3 takes stripes of 64 bytes in blocks of 1,024. No image has less than a 256-byte tail."""
    rng = random.Random(0)
    for size in [*range(256, 2200), 2**16, 2**16 + 1, 10**6]:
        body = bytearray(rng.randbytes(size))
        header = struct.pack("<8sIIQ", b"\x89bitmill", 1, 2**31, 40 + size)
        header += xxhash.xxh3_128_digest(body)
        with fails(C.ERROR_FORMAT, "truncated or damaged$"):  # its JSON, which is looked at next
            CTokenizer(library, header + body)
        body[rng.randrange(size)] ^= 1
        with fails(C.ERROR_FORMAT, "checksum"):
            CTokenizer(library, header + body)


def test_images_of_other_releases(library, in_c, image):
    sections, stored = read_image(image), (Path(__file__).parents[1] / "stored").glob("tokenizer-*")
    older = [lzma.decompress(path.read_bytes()) for path in stored]
    assert older
    older += [
        image_bytes(sections | {"tables_version": 3}),
        image_bytes(sections | {"standalone": sections["standalone"] | {"version": 2}}),
        image_bytes(load(image)._core.compiled.to_sections()),
    ]
    for content in older:
        with fails(C.ERROR_VERSION, "bitmill compile OLD --out NEW"):
            CTokenizer(library, content)
        tok = load(content)
        assert in_c(tok).encode("a b") == ([tok.encode("a b")], None)


def test_each_instruction_set_and_shared_handles(in_c, instruction_set):
    tok, texts = real("gpt2"), documents()[::5]
    ours, right = in_c(tok), tok.encode_batch(texts).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert [rows[0] for rows, _ in pool.map(ours.encode, texts)] == right
        assert list(pool.map(ours.decode, right)) == texts


@pytest.mark.parametrize(
    ("name", "value"),
    [("BITMILL_SIMD", "mmx"), *(("BITMILL_THREADS", value) for value in ("0", "-1", "2x"))],
)
def test_bad_settings(name, value, library, image, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError) as in_python:
        load(image).encode_batch(["a"])
    with fails(C.ERROR_INPUT, re.escape(str(in_python.value).rpartition(": ")[2])):
        CTokenizer(library, image).encode_batch(["a"])


def test_the_version(library):
    assert ctypes.string_at(library.version()).decode() == version("bitmill")
