"""Each library's masks from a bitmill tokenizer equal those from its own route."""

import json
import random
import shutil
from typing import NamedTuple

import llguidance.hf
import llguidance.numpy
import numpy as np
import outlines_core
import pytest
import transformers
import xgrammar
from support import real

import bitmill
from bitmill.compat.llguidance import tokenizer
from bitmill.compat.outlines import vocabulary
from bitmill.compat.xgrammar import tokenizer_info
from tools import vocabularies

SCHEMA = {
    "type": "object",
    "properties": {
        "città": {"enum": ["Zürich", "東京", "Москва 🦜"]},
        "note": {"type": "string"},
        "count": {"type": "integer"},
    },
    "required": ["città", "note", "count"],
    "additionalProperties": False,
}
REGEXES = [
    r"日本語: (да|нет)\[tool\][0-9]",
    r"Ответ:  (да|нет), [一-龥]{1,3} (🦜|naïve)\n[0-9]{1,3}",
    r" ?<[a-z|_/]{1,12}> (café|日本語|New York|[a-zé ]{1,6})",
]
ADDED = ["<think>", "</think>", "[tool]", "日本語", "New York", "café"]


class Model(NamedTuple):
    tok: bitmill.Tokenizer
    reference: transformers.PreTrainedTokenizerFast


def from_json(name, eos, added, folder):
    file = str(vocabularies.tokenizer_json(name))
    reference = transformers.PreTrainedTokenizerFast(tokenizer_file=file, eos_token=eos)
    reference.add_tokens(added)
    reference.save_pretrained(folder)
    return Model(bitmill.load(folder), reference)


def from_sentencepiece(name, folder):
    shutil.copy(vocabularies.original(name), folder / "tokenizer.model")
    return Model(bitmill.load(folder), transformers.LlamaTokenizer.from_pretrained(folder))


def converted(name, folder):
    reference = from_sentencepiece(name, folder).reference
    return Model(bitmill.load(reference), reference)


MODELS = {
    "gpt2": (from_json, "gpt2", "<|endoftext|>", []),
    "special tokens among the entries": (from_json, "smollm2", "<|im_end|>", []),
    "qwen with added tokens": (from_json, "qwen", "<|im_end|>", ADDED),
    "a normalizer adds a space": (from_json, "mistral-v1", "</s>", ADDED),
    "a pre-tokenizer adds a space": (converted, "mistral-v1"),
    "a sentencepiece file": (from_sentencepiece, "mistral-v3"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    make, *arguments = MODELS[request.param]
    return make(*arguments, tmp_path_factory.mktemp("model"))


@pytest.fixture(params=["defaults", "options"])
def settings(request, model):
    """The number of logits and the stop ids."""
    if request.param == "defaults":
        return None, None
    return model.tok.vocab_size + 101, [model.tok.vocab_size - 2, model.tok.eos_id]


class Llguidance:
    def __init__(self, guide, grammar):
        make = "grammar_from_regex" if isinstance(grammar, str) else "grammar_from_json_schema"
        self._matcher = llguidance.LLMatcher(guide, getattr(llguidance.LLMatcher, make)(grammar))
        self.reset = self._matcher.reset

    def fill(self, mask):
        llguidance.numpy.fill_next_token_bitmask(self._matcher, mask)
        assert not self._matcher.is_error(), self._matcher.get_error()

    def accept(self, number):
        assert self._matcher.consume_token(number), self._matcher.get_error()


class Xgrammar:
    def __init__(self, info, grammar):
        compiler = xgrammar.GrammarCompiler(info, max_threads=1)
        make = compiler.compile_regex if isinstance(grammar, str) else compiler.compile_json_schema
        self._matcher = xgrammar.GrammarMatcher(make(grammar))
        self.reset, self.fill = self._matcher.reset, self._matcher.fill_next_token_bitmask

    def accept(self, number):
        assert self._matcher.accept_token(number)


class Outlines:
    def __init__(self, words, grammar):
        if not isinstance(grammar, str):
            grammar = outlines_core.json_schema.build_regex_from_schema(json.dumps(grammar))
        self._guide = outlines_core.Guide(outlines_core.Index(grammar, words))
        self.reset = self._guide.reset

    def fill(self, mask):
        self._guide.write_mask_into(mask.ctypes.data, mask.size, mask.itemsize)

    def accept(self, number):
        self._guide.advance(number, return_tokens=False)


def allowed(matcher, size):
    mask = np.zeros((1, -(-size // 32)), np.int32)
    matcher.fill(mask)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")[:size])


def walk(matchers, tok, size, stops, rng):
    """Take random tokens to the end, and compare the masks. Return the bytes of the output."""
    ids, quote = [], tok.token_to_id('"')
    for matcher in matchers:
        matcher.reset()
    for _ in range(1000):
        ours, theirs = (allowed(matcher, size) for matcher in matchers)
        assert np.array_equal(ours, theirs), (ids, np.setxor1d(ours, theirs))
        if np.isin(stops, ours).all():
            return tok.decode_bytes(ids)
        ends_string = quote in ours and rng.random() < 0.3
        ids.append(quote if ends_string else int(rng.choice(ours)))
        for matcher in matchers:
            matcher.accept(ids[-1])
    pytest.fail(f"the output does not end: {tok.decode(ids)!r}")


def check_walks(kind, pair, tok, size=None, stops=None):
    for grammar in [SCHEMA, *REGEXES]:
        matchers = [kind(each, grammar) for each in pair]
        for seed in range(4):
            rng = random.Random(seed)
            output = walk(matchers, tok, size or tok.vocab_size, stops or [tok.eos_id], rng)
            if grammar is SCHEMA:
                assert json.loads(output)["città"] in SCHEMA["properties"]["città"]["enum"]


def test_llguidance(model, settings):
    size, stops = settings
    ours = tokenizer(model.tok, vocab_size=size, stop_ids=stops)
    theirs = llguidance.hf.from_tokenizer(model.reference, n_vocab=size, eos_token=stops)

    def facts(guide):
        ids = range(guide.vocab_size)
        return [(guide.decode_bytes([n]), guide.is_special_token(n)) for n in ids]

    assert ours.eos_tokens == theirs.eos_tokens
    assert facts(ours) == facts(theirs)
    for text in ["word", " word", "Ответ: 🦜\n", "<think>日本語</s>"]:
        assert ours.tokenize_str(text) == theirs.tokenize_str(text)
    check_walks(Llguidance, (ours, theirs), model.tok, size, stops)


def test_xgrammar(model, settings):
    size, stops = settings
    ours = tokenizer_info(model.tok, vocab_size=size, stop_ids=stops)
    theirs = xgrammar.TokenizerInfo.from_huggingface(
        model.reference, vocab_size=size, stop_token_ids=stops
    )
    assert ours.dump_metadata() == theirs.dump_metadata()
    assert ours.decoded_vocab == theirs.decoded_vocab
    assert ours.special_token_ids == theirs.special_token_ids
    check_walks(Xgrammar, (ours, theirs), model.tok, size, stops)


def test_outlines(model, settings, tmp_path, monkeypatch):
    """Its own route reads only from the hub's cache, so the model is put into a new one."""
    size, stops = settings
    stop = stops[0] if stops else None
    repository = tmp_path / ".cache/huggingface/hub/models--tests--model"
    model.reference.save_pretrained(snapshot := repository / "snapshots/0")
    config = {"eos_token_id": stop or model.reference.eos_token_id}
    (snapshot / "generation_config.json").write_text(json.dumps(config))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / ".cache/huggingface"))

    ours = vocabulary(model.tok, stop_ids=stop)
    theirs = outlines_core.Vocabulary.from_pretrained("tests/model")
    assert ours.get_eos_token_id() == theirs.get_eos_token_id()
    assert len(ours) <= model.tok.vocab_size
    for data in map(model.tok.token_bytes, range(model.tok.vocab_size)):
        assert set(ours.get(data) or ()) == set(theirs.get(data) or ())
    size = max(size or model.tok.vocab_size, len(theirs))  # which counts some tokens twice
    check_walks(Outlines, (ours, theirs), model.tok, size, stops and [stop])


def test_a_rank_file_gives_the_masks_of_its_conversion():
    toks = real("qwen", ranks=True), real("qwen")
    stops = [toks[0].special_tokens["<|im_end|>"]]
    check_walks(Llguidance, [tokenizer(tok, stop_ids=stops) for tok in toks], toks[0], None, stops)


def test_xgrammar_takes_fewer_logits_than_ids():
    info = tokenizer_info(real("gpt2"), vocab_size=50000, stop_ids=13)
    assert (info.vocab_size, len(info.decoded_vocab), info.stop_token_ids) == (50000, 50000, [13])


def test_llguidance_may_encode_from_its_own_threads():
    tok, grammar = real("gpt2"), llguidance.LLMatcher.grammar_from_regex("Hello, world[0-9]")
    guide = tokenizer(tok)
    matchers = [(llguidance.LLMatcher(guide, grammar), row) for row in range(4)]
    masks = llguidance.numpy.allocate_token_bitmask(4, tok.vocab_size)
    llguidance.numpy.fill_next_token_bitmask_par(llguidance.LLExecutor(2), matchers, masks)
    bits = np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")
    assert bits.nonzero()[1].tolist() == tok.encode("Hello") * 4
