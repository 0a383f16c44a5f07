"""Real vocabularies against their references."""

import random

import pytest
from hypothesis import given
from support import INSTRUCTION_SETS, documents, real, real_reference, retuned, right_ids, variants
from support import texts as random_texts

from tools import vocabularies

MODELS = [(name, False) for name in vocabularies.NAMES if name not in ("cl100k", "llama4")]
MODELS += [(name, True) for name in vocabularies.RANK_FILES]
every_model = pytest.mark.parametrize(("name", "ranks"), MODELS)


@every_model
def test_real_text(name, ranks):
    right = [right_ids(name, ranks, text) for text in documents()]
    for instruction_set in INSTRUCTION_SETS:
        tok = retuned(real(name, ranks), instruction_set)
        assert [tok.encode(text) for text in documents()] == right
        assert tok.encode_batch(text.encode() for text in documents()).tolist() == right
    awkward = retuned(tok, window_size=7, task_size=500, word_cache_bytes=20_000)
    assert awkward.encode_batch(documents(), threads=3).tolist() == right

    options = {} if ranks else {"skip_special_tokens": False}
    decoded = [real_reference(name, ranks).decode(ids, **options) for ids in right]
    assert tok.decode_batch(right) == decoded


@every_model
def test_generated_text(name, ranks):
    toks = variants(real(name, ranks))
    added = [token.text for token in toks[0]._core.lexicon.spec.added_tokens]

    @given(random_texts(*added[:8], *added[-4:], "世界", "我们的", " việc"))
    def check(text):
        right = right_ids(name, ranks, text)
        assert [tok.encode(text) for tok in toks] == [right] * len(toks)

    check()


@every_model
def test_entries_alone_and_side_by_side(name, ranks):
    """Entries that merges cannot reach are tokens only as whole words, never where a cut ends."""
    tok = retuned(real(name, ranks))
    exceptions = tok._core.compiled.tables["fold.exceptions.ids"] % 2**31
    ids = [*exceptions.tolist(), *random.Random(0).sample(range(tok.vocab_size), 2000)]
    words = [tok.decode([token_id], unknown_ids="skip") for token_id in ids]
    text = "\n".join(f"{word}\n龘{word}\n{word}龘\n{word}" for word in words)
    assert tok.encode(text) == right_ids(name, ranks, text)


@pytest.mark.parametrize(
    "name", ["gpt2", "llama3", "deepseek-v3", "mistral-v1", "t5-small", "bert-base-uncased"]
)
def test_long_pieces(name):
    rng = random.Random(0)
    pieces = [unit * size for unit in ("a", " ", "\n", "ab", "=", "我") for size in (63, 257, 5000)]
    pieces += [
        "".join(rng.choices(letters, k=9000)) for letters in ("acgt", "etaoinshr", "=-*", "яер")
    ]
    for piece in pieces:
        assert real(name).encode(piece) == right_ids(name, False, piece)


@pytest.mark.parametrize("unit", ["a", "ab", "abc", "é", "哈"])
def test_long_words_that_repeat_under_unigram(unit):
    for count in (255, 256, 700, 5001):
        text = f"x{unit * count}zq{unit * count}"
        assert real("xlm-roberta-base").encode(text) == right_ids("xlm-roberta-base", False, text)


def test_runs_on_which_the_reference_gives_up():
    tok = real("llama3")
    for unit in ("a", " ", "\n"):
        text = unit * 3_000_000
        ids = tok.encode_array(text, add_special_tokens=False)
        assert ids[:100].tolist() == right_ids("llama3", False, text[:20_000])[1:101]
        assert tok.decode(ids) == text


@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "pythia",
        "deepseek-v3",
        "whisper-tiny",
        "t5-small",
        "bert-base-uncased",
        "mistral-v1",
    ],
)
def test_look_ups(name):
    tok, right = real(name), real_reference(name, False)
    assert tok.vocab() == right.get_vocab()
    assert tok.vocab_size == max(right.get_vocab().values()) + 1
    for token_id in range(0, tok.vocab_size, 7):
        assert tok.id_to_token(token_id) == right.id_to_token(token_id)
        assert tok.token_to_id(right.id_to_token(token_id)) == token_id
    added = right.get_added_tokens_decoder().items()
    assert tok.special_tokens == {token.content: n for n, token in added if token.special}


def test_token_bytes():
    tok = real("cl100k", True)
    assert all(tok.token_bytes(n) == token for token, n in vocabularies.ranks("cl100k").items())
    assert tok.token_bytes(100257) == b"<|endoftext|>"
    assert [tok.token_bytes(n) for n in (100256, -1, 10**30)] == [None] * 3


@pytest.mark.parametrize(
    ("name", "ranks", "roles"),
    [
        ("gpt2", False, (None, 50256, None)),
        ("roberta-base", False, (0, 2, 1)),
        ("deepseek-v3", False, (0, 1, 2)),
        ("t5-small", False, (None, 1, 0)),
        ("llama3", True, (128000, 128001, None)),
    ],
)
def test_customary_roles(name, ranks, roles):
    tok = real(name, ranks)
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == roles


def test_special_tokens_in_text():
    text = "a<|endoftext|>b"
    ranks, right = real("cl100k", True), real_reference("cl100k", True)
    assert ranks.encode(text) == right.encode_ordinary(text)
    assert ranks.encode(text, parse_special_tokens=True) == right.encode(
        text, allowed_special="all"
    )
    assert real("gpt2").encode(text) == [64, 50256, 65]
    assert 50256 not in real("gpt2").encode(text, parse_special_tokens=False)
