"""Tokenizers for the tests: real ones, and small ones made on the spot."""

import base64
import json
import os
import random
import tempfile
from functools import cache, wraps
from inspect import Signature, signature
from pathlib import Path
from unittest import mock

import sentencepiece
import tiktoken
import tokenizers
from hypothesis import settings
from hypothesis import strategies as st
from sentencepiece import sentencepiece_model_pb2

import bitmill
from bitmill import _native
from bitmill.tokenizer import alphabet
from tools import texts as public_texts
from tools import vocabularies

INSTRUCTION_SETS = _native.instruction_sets()
HAS_VECTORS = INSTRUCTION_SETS != ["portable"]
BYTES = {char: byte for byte, char in enumerate(alphabet.CHARACTERS)}

# Something of every class, case and width that a split pattern or NFC treats in its own way.
ATOMS = [
    *" \t\n\r\x0b\x1c\x85\xa0\u2028\u3000",
    *["  ", "\n\n", "\r\n", " \n", "\n  "],
    *"abstdmAZST",
    *"éÉяЯſǅʰ中字々あァ한ก𐐀𐐨𠀀",
    *["'s", "'S", "'t", "'re", "'Ve", "'ll", "'lL", "'m", "'d", "'ſ", "'", "’"],
    *"0179²٣Ⅷ𝟙",
    *["12", "345"],
    *"!/.-_<|>$«。，・゛゠€😀",
    *"\u0301\u0323\u093f\u094d\u3099\ufe0f\U000e0101\u1161\u11a8\u1100\u212b",
    *"\x00\x04\x7f\xad\u200d\u3040\ufeff\ue000\U000e0001\U0010ffff",
]


def texts(*extra, size=60):
    atoms = st.sampled_from(ATOMS) | st.characters(codec="utf-8")
    return st.lists(st.sampled_from(extra) | atoms if extra else atoms, max_size=size).map("".join)


def seeded(test):
    """Runs a test with an `rng` of each seed. Hypothesis would pick seeds by what is imported."""

    @wraps(test)
    def run(**arguments):
        first = 0 if settings().derandomize else random.randrange(2**32)
        for seed in range(first, first + settings().max_examples):
            try:
                test(**arguments, rng=random.Random(seed))
            except BaseException as error:
                error.add_note(f"with seed {seed}")
                raise

    others = [each for each in signature(test).parameters.values() if each.name != "rng"]
    run.__signature__ = Signature(others)
    return run


@cache
def documents():
    """Prose in every script, and source code."""
    sources = [data.decode() for _, data in public_texts.files("django", r"db/models/sql/.*\.py$")]
    return [text[:5000] for text in public_texts.translations().values()] + sources


def char_map(rules):
    """Build SentencePiece's precompiled character map for these replacements."""
    return _char_map(tuple(rules.items()))


@cache
def _char_map(rules):
    sentencepiece.set_min_log_level(2)
    rows = (
        "\t".join(" ".join(f"{ord(char):X}" for char in text) for text in rule) for rule in rules
    )
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(rows))
        file.flush()
        data = sentencepiece.SentencePieceNormalizer(
            rule_tsv=file.name
        ).serialized_normalizer_spec()
    return sentencepiece_model_pb2.NormalizerSpec.FromString(data).precompiled_charsmap


def byte_level(prefix_space=False, regex=True):
    return {
        "type": "ByteLevel",
        "add_prefix_space": prefix_space,
        "trim_offsets": True,
        "use_regex": regex,
    }


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def splits(*patterns):
    return sequence(*map(split, patterns), byte_level(regex=False))


def added(content, **flags):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content, **dict.fromkeys(names, False), **flags}


def config(merges=(("a", "b"), ("Ġ", "ab")), model=(), **stages):
    """A tokenizer.json of the 256 bytes and the results of `merges`."""
    vocab = dict(BYTES)
    for left, right in merges:
        vocab.setdefault(left + right, len(vocab))
    return {
        "version": "1.0",
        "pre_tokenizer": byte_level(),
        "decoder": byte_level(),
        "model": {"type": "BPE", "vocab": vocab, "merges": list(merges), **dict(model)},
        **stages,
    }


def rank_file(ranks):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def load(content, **options):
    """Load a file that holds these bytes, or this JSON."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return bitmill.load(path, **options)


def reference(content):
    return tokenizers.Tokenizer.from_str(
        content if isinstance(content, str) else json.dumps(content)
    )


def retuned(tok, instruction_set=None, **sizes):
    """The same tables with an empty cache, and other sizes or kernels."""
    with mock.patch.dict(os.environ, {"BITMILL_SIMD": instruction_set} if instruction_set else {}):
        return bitmill.Tokenizer(tok._core.compiled, tok._core.tuning._replace(**sizes))


def variants(tok):
    """Copies of a tokenizer on each instruction set, with the usual sizes and the smallest."""
    tiny = {"window_size": 1, "task_size": 1, "word_cache_bytes": 300}
    pairs = [(name, sizes) for name in INSTRUCTION_SETS for sizes in ({}, tiny)]
    if not os.environ.get("CI"):
        del pairs[1:-3]  # with two vector instruction sets, each gets only one of the sizes
    return [retuned(tok, name, **sizes) for name, sizes in pairs]


def check_batch(toks, texts, **options):
    """Texts that share a window get the ids that they get alone."""
    for tok in toks:
        alone = [tok.encode(text, **options) for text in texts]
        assert tok.encode_batch(texts, **options).tolist() == alone


def counters(tok):
    return tok._core.encoder.counters()


def real(name, ranks=False):
    return real_file(name, "ranks.tiktoken" if ranks else "tokenizer.json")


@cache
def real_file(name, file):
    is_json = file == "tokenizer.json"
    path = vocabularies.tokenizer_json(name) if is_json else vocabularies.original(name, file)
    with mock.patch.dict(os.environ, BITMILL_SIMD=""):
        return bitmill.load(path)


@cache
def real_reference(name, ranks=False):
    if not ranks:
        return tokenizers.Tokenizer.from_file(str(vocabularies.tokenizer_json(name)))
    known = vocabularies.encoding(name)
    return tiktoken.Encoding(
        name,
        pat_str=known.pattern,
        mergeable_ranks=vocabularies.ranks(name),
        special_tokens=known.special_tokens(),
    )


def right_ids(name, ranks, text):
    if ranks:
        return real_reference(name, True).encode_ordinary(text)
    return real_reference(name, False).encode_batch_fast([text])[0].ids
