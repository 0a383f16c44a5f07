"""What `save_json` writes gives the same ids in tokenizers."""

import json

import pytest
from support import (
    config,
    documents,
    families,
    load,
    rank_file,
    real_file,
    reference,
    seeded,
)
from support.gguf import BYTES, hard_text, pieces, write
from transformers import AutoTokenizer

import bitmill
from bitmill import UnsupportedError
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.tokenizer.formats.gguf.pre_names import PRE_NAMES, RECENT_NAMES, Units
from tools import vocabularies


def assert_exported(tok, texts):
    exported = reference(tokenizer_json(tok._core.lexicon).decode())
    for text in texts:
        ids = tok.encode(text, parse_special_tokens=True)
        same = exported.encode_batch_fast([text])[0].ids == ids
        assert same, text[:200]
        assert exported.decode(ids, skip_special_tokens=False) == tok.decode(ids)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("cl100k", "ranks.tiktoken"),
        ("llama3", "ranks.tiktoken"),
        pytest.param("o200k", "ranks.tiktoken", marks=pytest.mark.slow),
        pytest.param("qwen", "ranks.tiktoken", marks=pytest.mark.slow),
        pytest.param("tekken", None, marks=pytest.mark.slow),
        pytest.param("deepseek-v3", "tokenizer.json", marks=pytest.mark.slow),
        ("roberta-base", "tokenizer.json"),
        ("mistral-v1", "tokenizer.json"),
    ],
)
def test_real_vocabularies(name, file):
    tok = real_file(name, file)
    assert_exported(tok, [*documents()[::4], hard_text(*list(tok.special_tokens)[:4])])


@seeded
def test_ranks_in_any_order(rng):
    tokens = {"".join(rng.choices("ab ", k=rng.randint(2, 5))).encode() for _ in range(25)}
    tokens = [*sorted(tokens), *(bytes([byte]) for byte in range(256))]
    rng.shuffle(tokens)
    tok = load(rank_file({token: n for n, token in enumerate(tokens)}), pattern=r"(?s).{1,12}")
    assert_exported(tok, ["".join(rng.choices("ab ", k=40)) for _ in range(20)])


@seeded
def test_random_pipelines(comparisons, rng):
    atoms, pipeline = [*rng.sample(families.ATOMS, 9), " ", "a"], families.random_pipeline(rng)
    words = families.sample_words(rng, pipeline, atoms)
    family = rng.choice([families.bpe, families.unigram, families.word_piece, families.word_level])
    content = pipeline | {"model": family(rng, words)}
    if (right := comparisons.unless_it_panics("seeds", reference, content)) is None:
        return
    try:
        exported = reference(tokenizer_json(load(content)._core.lexicon).decode())
    except UnsupportedError as error:
        assert "cannot be saved exactly" in str(error)  # noqa: PT017
        comparisons.leave_out("models", "they cannot be saved exactly")
        return
    comparisons.count("models")
    atoms += [token["content"] for token in content["added_tokens"]]
    for text in ("".join(rng.choices(atoms, k=12)) for _ in range(10)):
        if (encoding := comparisons.unless_it_panics("texts", right.encode, text)) is not None:
            assert exported.encode(text).ids == encoding.ids


@pytest.mark.slow
@pytest.mark.parametrize("is_recent", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_split_of_gguf(tmp_path, is_recent):
    merges = [f"{left} {right}" for left in BYTES[9:200:3] for right in BYTES[10:200:2]]
    tokens = [*BYTES, *(merge.replace(" ", "") for merge in merges)]
    kinds = {pre: name for name, pre in PRE_NAMES.items() if (name in RECENT_NAMES) == is_recent}
    for name in (name for pre, name in kinds.items() if pre.units is Units.BYTES):
        tok = bitmill.load(write(tmp_path, "gpt2", tokens, token_merges=merges, tokenizer_pre=name))
        assert_exported(tok, [hard_text()[:8000]])


@pytest.mark.parametrize("name", ["gemma4", "mmbert"])
def test_merges_of_characters_in_gguf(tmp_path, name):
    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁a\n", "▁a", "a▁", "\n\n"]
    merges = ["a ▁", "▁ a", "\n \n"]
    tok = bitmill.load(write(tmp_path, "gpt2", tokens, token_merges=merges, tokenizer_pre=name))
    assert_exported(tok, [hard_text("▁")[:8000]])


def test_scored_pieces_of_gguf(tmp_path):
    tokens, columns, _ = pieces("mistral-v1", "tokenizer.model")
    tok = bitmill.load(write(tmp_path, "llama", tokens, **columns))
    assert_exported(tok, [*documents()[::4], hard_text("<s>", "</s>", "    ")])


def test_a_folder_keeps_its_config(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text("{}")
    load(config()).save_json(tmp_path)
    assert (tmp_path / "tokenizer_config.json").read_text() == "{}"
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["model"]["type"] == "BPE"


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_kept_settings_that_disagree_are_reported(name, tmp_path):
    tok = load(config()).with_tokens(eos="<end>", chat_template="{{ messages }}")
    (kept := tmp_path / name).write_text("{}")
    with pytest.warns(UserWarning, match="were kept.*chat template.*update_config"):
        tok.save_json(tmp_path)
    assert kept.read_text() == "{}"
    tok.save_json(tmp_path, update_config=True)
    tok.save_json(tmp_path)  # they now agree, so there is no warning
    assert AutoTokenizer.from_pretrained(tmp_path).chat_template == "{{ messages }}"
    with pytest.raises(bitmill.InputError, match="is for a folder"):
        tok.save_json(tmp_path / "a.json", update_config=True)


def test_a_folder_is_ready_for_transformers(tmp_path):
    original = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    bitmill.load(original).save_json(f"{tmp_path}/new/")
    saved, chat = (
        AutoTokenizer.from_pretrained(tmp_path / "new"),
        [{"role": "user", "content": "a"}],
    )
    assert saved.apply_chat_template(chat) == original.apply_chat_template(chat)
    assert saved.special_tokens_map == original.special_tokens_map


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bitmill.load(vocabularies.original("t5-small", "spiece.model")), "SentencePiece"),
        (lambda: load(rank_file({b"a": 0}), pattern=r"(?<=ab)c$"), "looks behind"),
    ],
)
def test_what_cannot_be_exact_is_refused(make, cause, tmp_path):
    with pytest.raises(UnsupportedError, match=f"cannot be saved exactly.*{cause}"):
        make().save_json(tmp_path)
    assert not list(tmp_path.iterdir())
