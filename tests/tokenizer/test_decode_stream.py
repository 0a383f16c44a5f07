"""A decode stream gives what `decode` gives, however the ids are cut."""

import pickle
import random

import numpy as np
import pytest
from support import (
    ATOMS,
    byte_level,
    config,
    families,
    load,
    real_file,
    reference,
    seeded,
    sentencepieces,
)
from support.decoders import FALLBACK, FUSE, STRIP, replacing, with_decoders
from support.families import BYTE_TOKENS, flag, random_text

import bitmill
from bitmill.tokenizer.decoding import stream as decode_stream

MODELS = [
    ("gpt2", "tokenizer.json"),
    ("cl100k", "ranks.tiktoken"),
    ("bert-base-uncased", "tokenizer.json"),
    ("t5-small", "tokenizer.json"),
    ("t5-small", "spiece.model"),
    ("mistral-v1", "tokenizer.json"),
    ("mistral-v3", "tokenizer.model"),
    ("rwkv", "rwkv_vocab_v20230424.txt"),
]


def streamed(rng, stream, ids):
    texts, at = [], 0
    while at < len(ids):
        some = ids[at : at + rng.choice([0, 1, 1, 1, 2, 9])]
        texts.append(stream.push(some[0] if len(some) == 1 else some))
        at += len(some)
    return "".join(texts) + stream.flush()


def is_utf8(tok, ids, options):
    """Whether no decoder meets a broken character, even one that a later decoder removes."""
    data = tok.decode_bytes(ids, **options)
    return "\ufffd" not in tok.decode(ids, **options) + data.decode(errors="replace")


def check(comparisons, rng, tok, ids):
    options = {"skip_special_tokens": flag(rng), "unknown_ids": "skip"}
    if not is_utf8(tok, ids, options):
        comparisons.leave_out("id lists", "a stream may differ where ids spell invalid UTF-8")
        return
    comparisons.count("id lists")
    text, stream = tok.decode(ids, **options), tok.decode_stream(**options)
    assert streamed(rng, stream, ids) == text
    assert streamed(rng, stream, ids) == text

    cut = rng.randint(0, len(ids))
    rest = streamed(rng, tok.decode_stream(ids[:cut], **options), ids[cut:])
    assert text.endswith(rest)
    prompt = tok.decode(ids[:cut], **options)
    if is_utf8(tok, ids[:cut], options) and text.startswith(prompt):
        assert prompt + rest == text
        comparisons.count("prompts")
    else:
        comparisons.leave_out("prompts", "the later ids change their text")


def check_on_texts(comparisons, rng, tok, atoms):
    for _ in range(6):
        check(comparisons, rng, tok, tok.encode(random_text(rng, atoms), parse_special_tokens=True))
        check(comparisons, rng, tok, rng.choices(range(tok.vocab_size + 2), k=rng.randint(0, 6)))


@pytest.mark.parametrize(("name", "file"), MODELS)
def test_real_vocabularies(name, file, comparisons):
    rng, tok = random.Random(0), real_file(name, file)
    atoms = [*ATOMS, *list(tok.special_tokens)[:5], " do not", " .", " n't", " word"]
    for _ in range(25):
        check_on_texts(comparisons, rng, tok, atoms)


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", [families.bpe, families.unigram, families.word_piece, families.word_level]
)
def test_random_pipelines(family, comparisons):
    for rng in map(random.Random, range(25)):
        atoms, pipeline = [*rng.sample(families.ATOMS, 9), " ", "a"], families.random_pipeline(rng)
        words = families.sample_words(rng, pipeline, atoms)
        content = pipeline | {"model": family(rng, words)}
        if comparisons.unless_it_panics("seeds", reference, content) is not None:
            added = [token["content"] for token in content["added_tokens"]]
            check_on_texts(comparisons, rng, load(content), atoms + added)


@seeded
def test_random_chains_of_decoders(comparisons, rng):
    words = ["a", "b", "aa", "▁", "▁a", "b▁▁", " ", "##", "##b", "a</w>", "</w>b", "</", "w>", "."]
    tok = with_decoders(
        [*BYTE_TOKENS, *words, "Ġa", "Ã©"],
        *(families.random_decoder(rng) for _ in range(rng.randint(1, 5))),
    )
    units = [[n] for n in range(256, tok.vocab_size)] + [list(c.encode()) for c in "a é中▁"]
    for _ in range(10):
        check(
            comparisons,
            rng,
            tok,
            [n for unit in rng.choices(units, k=rng.randint(0, 8)) for n in unit],
        )


@pytest.mark.parametrize("kind", [1, 2], ids=["unigram", "bpe"])
def test_random_sentencepiece_models(kind, comparisons):
    for rng in map(random.Random, range(25)):
        atoms = [*rng.sample(sentencepieces.ATOMS, 7), " "]
        check_on_texts(comparisons, rng, load(sentencepieces.random_model(rng, atoms, kind)), atoms)


@pytest.mark.parametrize(("name", "file"), MODELS)
def test_real_models_hold_back_only_an_unfinished_character(name, file):
    tok = real_file(name, file)
    ids = tok.encode("𐐨𠀀 don't stop , 😀𐐀 wordpieces 한", add_special_tokens=False)
    stream, shown = tok.decode_stream(), ""
    for count, number in enumerate(ids, 1):
        shown += stream.push(number)
        if "\ufffd" not in (text := tok.decode(ids[:count])):
            assert shown == text
        assert "\ufffd" not in shown
        assert shown + tok.decode_stream(ids[:count]).push(ids[count:]) == tok.decode(ids)
    assert stream.flush() == ""


@pytest.mark.parametrize(
    ("decoders", "tokens", "texts"),
    [
        ([], ["a", "b"], ["a", " b", ""]),
        ([{"type": "BPEDecoder", "suffix": "</w>"}], ["a</w>", "b", "c</w>"], ["a", " b", "c", ""]),
        ([FUSE, STRIP], [" ", " a", "   ", "b", " "], ["", " a", " ", "  b", "", ""]),
        ([byte_level(), replacing("</w>", " ")], ["a</", "w>b", "<"], ["a", " b", "", "<"]),
        ([FALLBACK, replacing("é", "e")], ["<0xC3>", "<0xA9>", "b"], ["", "e", "b", ""]),
        ([FUSE, replacing("a+", "x", "Regex")], ["ba", "ac"], ["", "", "bxc"]),
    ],
)
def test_text_comes_as_soon_as_it_is_decided(decoders, tokens, texts):
    tok = with_decoders(tokens, *decoders)
    stream = tok.decode_stream()
    assert [*(stream.push(tok.token_to_id(token)) for token in tokens), stream.flush()] == texts


@pytest.fixture(params=["bytes", "table", "tokens"])
def bytewise(request):
    """For each way to decode, a tokenizer in which a byte is its own id."""
    if request.param == "bytes":
        tok = load(config())
    else:
        last = [STRIP] if request.param == "tokens" else []
        tok = with_decoders(BYTE_TOKENS, FALLBACK, FUSE, *last)
    assert tok._core.compiled.decoding == request.param
    return tok


def test_a_prompt_that_ends_inside_a_character(bytewise):
    for text in ("😀", "a😀", "a\ufffd"):
        *prompt, last = text.encode()
        assert bytewise.decode_stream(prompt).push(last) == text[-1]


def test_broken_characters_are_replaced_and_not_held(bytewise):
    stream = bytewise.decode_stream()
    assert [stream.push(n) for n in b"\xff\xe4a\xe4"] == ["\ufffd", "", "\ufffda", ""]
    assert [stream.flush(), stream.flush(), stream.push(0xB8)] == ["\ufffd", "", "\ufffd"]


@seeded
def test_any_bytes_are_mended_as_python_mends_them(rng):
    tok = load(config())
    data = bytes(rng.choices(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5", k=60))
    assert streamed(rng, tok.decode_stream(), list(data)) == data.decode(errors="replace")
    for cut in range(len(data)):
        rest = streamed(rng, tok.decode_stream(list(data[:cut])), list(data[cut:]))
        assert tok.decode_stream().push(list(data[:cut])) + rest == data.decode(errors="replace")


def shown_of(text, stops):
    """What a stream must have shown of the text so far, and the stop string that ended it."""
    for end in range(len(text) + 1):
        if found := [stop for stop in stops if text[:end].endswith(stop)]:
            return text[: end - len(max(found, key=len))], max(found, key=len)
    begins = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in stops))
    return text[: next(begins, len(text))], None


def test_stop_strings_hold_back_only_what_may_begin_one(bytewise):
    for rng in map(random.Random, range(300)):
        stops = ["".join(rng.choices("aaéè😀", k=rng.randint(1, 5))) for _ in range(3)]
        data = "".join(rng.choices("aaaéè😀b", k=16)).encode()
        stream, shown, at = bytewise.decode_stream(stop=stops), "", 0
        while at < len(data):
            some = data[at : (at := at + rng.choice([1, 1, 1, 5]))]
            shown += stream.push(some[0] if len(some) == 1 else list(some))
            assert (shown, stream.stopped) == shown_of(data[:at].decode(errors="ignore"), stops)
        assert shown + stream.flush() == (shown if stream.stopped else data.decode())


def test_a_stop_is_reported_until_the_next_text(bytewise):
    stream = bytewise.decode_stream(list(b"ab a"), stop="ab")
    assert (stream.push(list(b"b, ab c")), stream.stopped) == ("b, ", "ab")
    assert (stream.push(0xE4), stream.flush(), stream.stopped) == ("", "", "ab")
    assert (stream.push(list(b"xa")), stream.stopped, stream.flush()) == ("x", None, "a")
    stream = bytewise.decode_stream(stop="a\ufffd")
    assert (stream.push(list(b"a\xe4")), stream.flush(), stream.stopped) == ("", "", "a\ufffd")


@pytest.mark.parametrize(
    ("stop", "error", "message"),
    [
        (["a", ""], bitmill.InputError, "must not be empty"),
        ("", bitmill.InputError, "must not be empty"),
        ("\ud83d", bitmill.InputError, "lone surrogate"),
        ([50256], TypeError, "must be a str, not int"),
        ([b"a"], TypeError, "must be a str, not bytes"),
    ],
)
def test_wrong_stop_strings(stop, error, message):
    with pytest.raises(error, match=message):
        load(config()).decode_stream(stop=stop)


def test_streams_with_other_options_do_not_share_a_token_s_text():
    tok = real_file("gpt2", "tokenizer.json")
    ids = [64, tok.eos_id, 10**5, 64]
    for skip in (False, True, False):
        stream = tok.decode_stream(skip_special_tokens=skip, unknown_ids="skip")
        assert list(map(stream.push, ids)) == ["a", "" if skip else "<|endoftext|>", "", "a"]
    assert list(map(tok.decode_stream(stop="aa").push, [64] * 3)) == ["", "", ""]


def test_a_whole_pickle(bytewise):
    stream = bytewise.decode_stream(stop="aéb")
    assert stream.push(ids=list(b"xa\xc3")) == "x"
    twin = pickle.loads(pickle.dumps(stream))
    assert (twin.push([0xA9, 98]), twin.stopped, stream.stopped) == ("", "aéb", None)


@pytest.mark.parametrize(("name", "file"), MODELS)
def test_real_models_do_not_run_the_rules(name, file):
    tok = real_file(name, file)
    stream = tok.decode_stream()
    for number in tok.encode("Hello, 世界"):
        stream.push(number)
        assert stream._chain is None


def test_a_failed_push_takes_none_of_its_ids(bytewise):
    stream = bytewise.decode_stream([0xC3])
    for unknown in (-1, 10**6, 2**70):
        with pytest.raises(bitmill.InputError, match=f"id {unknown}, at position 1"):
            stream.push([0xA9, unknown])
    for wrong in ("a", b"a", 1.0, None, True, [0xA9, None], np.zeros((1, 1), int)):
        with pytest.raises(TypeError, match="must"):
            stream.push(wrong)
    assert stream.push(0xA9) == "é"
    with pytest.raises(bitmill.InputError, match="the prompt: id -1"):
        bytewise.decode_stream([-1])


def test_forms_of_ids(bytewise):
    stream = bytewise.decode_stream(np.array([97]))
    forms = [np.uint32(97), np.array(98), np.array([99], np.uint32), (100,), iter([101]), range(0)]
    assert [stream.push(ids) for ids in forms] == [*"abcde", ""]


def test_flush_forgets_the_prompt():
    tok = real_file("mistral-v1", "tokenizer.json")
    word = tok.token_to_id("▁word")
    stream = tok.decode_stream([word])
    assert [stream.push(word), stream.flush(), stream.push(word)] == [" word", "", "word"]


def test_a_stream_does_not_grow():
    ctc = {"type": "CTC", "pad_token": "_", "word_delimiter_token": "|", "cleanup": True}
    tok = with_decoders([*BYTE_TOKENS, "_", "|"], ctc, FALLBACK, FUSE, STRIP, replacing("ab", ""))
    stream, sizes = tok.decode_stream(), set()
    for _ in range(300):
        stream.push([*"é中".encode(), 256, 257, 97])
        sizes.add(len(pickle.dumps(stream._chain.state())))
    assert max(sizes) < min(sizes) + 20


def test_a_decoder_that_needs_the_whole_text_has_a_limit(monkeypatch):
    monkeypatch.setattr(decode_stream, "MAX_HELD_CHARACTERS", 10)
    stream = with_decoders(["b", "a"], FUSE, replacing("a+", "x", "Regex")).decode_stream([0])
    assert stream.push([1] * 10) == ""
    with pytest.raises(bitmill.LimitError, match=r"more than 10 characters.*flush"):
        stream.push(0)
    assert [stream.flush(), stream.push(0), stream.flush()] == ["x", "", "b"]
