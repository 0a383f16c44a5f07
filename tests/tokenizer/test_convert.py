"""A converted tokenizer gives the same ids in its new format's library, or is refused."""

import errno
import json
import random
from pathlib import Path

import click
import pytest
import sentencepiece
import tiktoken
from msgspec.structs import replace
from sentencepiece import sentencepiece_model_pb2 as proto
from support import added, byte_level, config, documents, load, reference, sequence, split
from support.sentencepieces import ATOMS, UNUSED, random_model
from tiktoken.load import load_tiktoken_bpe
from transformers import AutoTokenizer

import bitmill
from bitmill import UnsupportedError
from bitmill.cli import commands
from bitmill.files import together
from bitmill.tokenizer.export.rank_file import as_ranks
from bitmill.tokenizer.export.scores import written_score
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.spec import AddedToken
from tools import vocabularies

SEEDS = 25


def convert(*arguments):
    commands.main(["convert", *map(str, arguments)], standalone_mode=False)


def exported(tok):
    return reference(tokenizer_json(tok._core.lexicon).decode())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "tokenizer.json"
    path.write_text(json.dumps(config(added_tokens=[added("<e>", special=True)])), encoding="utf-8")
    return path


def test_random_sentencepiece_models(outcomes):
    for seed in range(SEEDS):
        with outcomes.attempt():
            check_sentencepiece(random.Random(seed))


def check_sentencepiece(rng):
    atoms = [atom for atom in ATOMS if atom != "<s>"]
    model = proto.ModelProto.FromString(random_model(rng, atoms, 2))
    model.normalizer_spec.precompiled_charsmap = model.denormalizer_spec.precompiled_charsmap = b""
    model.trainer_spec.treat_whitespace_as_suffix = False
    known = {piece.piece for piece in model.pieces}
    for char in sorted({*"".join(atoms), "▁"} - known - {"文"}):
        model.pieces.add(piece=char)
    for piece in model.pieces:
        piece.score, piece.type = -rng.random(), 1 if piece.type == UNUSED else piece.type
    right = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    saved = exported(bitmill.load(right))
    whole = [piece.piece for piece in model.pieces if piece.piece != "<s>"][:70]
    for text in [*whole, *("".join(rng.choices(atoms + whole, k=k % 9)) for k in range(40))]:
        assert saved.encode(text).ids == right.encode(text), text


def test_a_token_is_not_put_into_a_vocabulary_where_other_text_would_match_it():
    model = {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0}}
    spec = load({"model": model, "normalizer": {"type": "Lowercase"}})._core.lexicon.spec
    with pytest.raises(UnsupportedError, match="'a' needs a place"):
        exported(from_spec(replace(spec, added_tokens=(AddedToken("a", 5),))))


@pytest.mark.slow
def test_a_real_sentencepiece_model():
    path = str(vocabularies.original("mistral-v1", "tokenizer.model"))
    right, saved = sentencepiece.SentencePieceProcessor(path), exported(bitmill.load(path))
    for text in ["", " ", "  a ", "▁<0x41><unk>", *(d.replace("s>", "") for d in documents()[::4])]:
        assert (ids := saved.encode(text).ids) == right.encode(text)
        assert saved.decode(ids) == right.decode(ids)


@pytest.mark.parametrize("seed", range(3))
def test_longest_match(seed):
    rng, atoms = random.Random(seed), ["a", " ", ".", "\n", "中", "é"]
    words = {"".join(rng.choices(atoms, k=3)).encode()[: rng.randint(2, 7)] for _ in range(15)}
    tokens = [*(bytes([byte]) for byte in range(256)), *sorted(words)]
    tok = load("".join(f"{n} {t!r} {len(t)}\n" for n, t in enumerate(tokens, 1)).encode())
    saved, text = exported(tok), "".join(rng.choices(atoms, k=300))
    assert saved.encode(text).ids == tok.encode(text)
    assert saved.decode(tok.encode(text)) == text


def test_scores_are_read_back_to_the_last_bit():
    def scores(texts):
        vocab = ",".join(f'["{n}",{text}]' for n, text in enumerate(texts))
        saved = reference(f'{{"model":{{"type":"Unigram","vocab":[{vocab}]}}}}').to_str()
        return [score for _, score in json.loads(saved)["model"]["vocab"]]

    rng = random.Random(0)
    right = scores(repr(-20 * rng.random()) for _ in range(2000))
    assert scores(bytes(written_score(score)).decode() for score in right) == right


def test_merges_become_ranks_only_if_the_ids_stay(outcomes):
    for seed in range(SEEDS):
        with outcomes.attempt():
            check_ranks(random.Random(seed))


def check_ranks(rng):
    tokens, merges = ["a", "b"], []
    for _ in range(6):
        if "".join(pair := rng.choices(tokens, k=2)) not in tokens:
            tokens.append("".join(pair))
            merges.append(pair)
    content = config(merges, {"ignore_merges": rng.random() < 0.3})
    if rng.random() < 0.3:
        rng.shuffle(content["model"]["merges"])
    ranks, pattern, _ = as_ranks(load(content)._core.lexicon.spec)
    saved = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    right = reference(content)
    for text in [*tokens, "".join(rng.choices("aaabbb ", k=300))]:
        assert saved.encode(text) == right.encode(text).ids


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ({"normalizer": {"type": "NFC"}}, "normalizes"),
        ({"pre_tokenizer": byte_level(prefix_space=True)}, "one pattern"),
        ({"pre_tokenizer": sequence(split(r"\S+"), byte_level(regex=False))}, "drop any text"),
        ({"added_tokens": [added("<e>", special=False)]}, "not special"),
        ({"added_tokens": [added(t, special=True) for t in ("<e", "<e>")]}, "may take"),
    ],
)
def test_what_tiktoken_cannot_do_is_refused(stages, cause):
    with pytest.raises(UnsupportedError, match=f"as a rank file.*{cause}"):
        as_ranks(load(config(**stages))._core.lexicon.spec)


def test_the_path_chooses_the_format(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ids = bitmill.load(source).encode(text := "ab ab<e>中")
    for out, *options in (["a.json"], ["b/c/"], ["d.bitmill"], ["e", "--to", "folder"]):
        convert(source, "--out", out, *options)
        assert bitmill.load(out).encode(text) == ids
    assert Path("e/tokenizer_config.json").exists()
    convert(source, "--out", "f.tiktoken")
    beside = json.loads(Path("f.tiktoken.json").read_bytes())
    assert bitmill.load("f.tiktoken", **beside).encode(text, parse_special_tokens=True) == ids
    ranks, pattern = load_tiktoken_bpe("f.tiktoken"), beside.pop("pattern")
    saved = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, **beside)
    assert saved.encode(text, allowed_special="all") == ids
    convert("f.tiktoken", "--out", "back.json")
    assert bitmill.load("back.json").encode(text) == ids
    with pytest.raises(click.UsageError, match="give --to"):
        convert(source, "--out", "g")


def test_the_source_is_never_overwritten(source, tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/tokenizer.json").hardlink_to(source)
    (tmp_path / "r.tiktoken.json").hardlink_to(source)
    before = contents(tmp_path)
    for out in (
        source,
        source.parent,
        "linked",
        "linked/tokenizer.json",
        "r.tiktoken",
        "no/../model/",
    ):
        with pytest.raises(click.UsageError, match="the source"):
            convert(source, "--out", f"{tmp_path / out}{'/' * str(out).endswith('/')}")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["model", "new/folder"])
def test_a_failure_leaves_the_folder_as_it_was(source, tmp_path, monkeypatch, out):
    def fail_at_the_config(file, target):
        if target.name == "tokenizer_config.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        file.replace(target)

    before = contents(tmp_path)
    monkeypatch.setattr(together, "put_in_place", fail_at_the_config)
    with pytest.raises(OSError, match="No space"):
        bitmill.load(source).save_json(f"{tmp_path / out}/")
    assert contents(tmp_path) == before


def test_an_earlier_config_is_updated(source, tmp_path):
    own = {"eos_token": "<e>", "chat_template": "new{{ eos_token }}", "padding_side": "left"}
    earlier = {
        "eos_token": "<o>",
        "bos_token": "<b>",
        "pad_token": "<e>",
        "add_bos_token": True,
        "mine": 1,
    }
    source.with_name("tokenizer_config.json").write_text(json.dumps(own), encoding="utf-8")
    (out := tmp_path / "out").mkdir()
    (out / "tokenizer_config.json").write_text(json.dumps(earlier), encoding="utf-8")
    (out / "added_tokens.json").write_text('{"<x>": 300}', encoding="utf-8")
    (out / "chat_template.jinja").write_text("old", encoding="utf-8")
    convert(source.parent, "--out", out)
    saved, tok = AutoTokenizer.from_pretrained(out), bitmill.load(source.parent)
    assert saved.encode("ab<x><o><e>") == tok.encode("ab<x><o><e>")
    assert saved.apply_chat_template([{"role": "user", "content": ""}], tokenize=False) == "new<e>"
    assert (saved.special_tokens_map, saved.padding_side) == (
        {"eos_token": "<e>", "pad_token": "<e>"},
        "left",
    )
    assert saved.init_kwargs["mine"] == 1


def test_another_tokenizer_leaves_nothing_behind(source, tmp_path):
    (out := tmp_path / "out").mkdir()
    earlier = {"cls_token": "[CLS]", "model_max_length": 512}
    (out / "tokenizer_config.json").write_text(json.dumps(earlier), encoding="utf-8")
    (out / "chat_template.jinja").write_text("old", encoding="utf-8")
    convert(source, "--out", out)
    convert(source, "--out", tmp_path / "new", "--to", "folder")
    assert sorted(contents(out).values()) == sorted(contents(tmp_path / "new").values())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_other_families_in_transformers(name, tmp_path):
    convert(name, "--out", tmp_path)
    saved, tok = AutoTokenizer.from_pretrained(tmp_path), bitmill.load(name)
    for text in documents()[::8]:
        assert saved.encode(text) == tok.encode(text)
    assert saved.encode("a", "b") == list(tok.encode_with_offsets("a", "b").ids)
    assert {*saved.all_special_tokens} == {*tok.special_tokens}
    assert (saved.pad_token_id, saved.eos_token_id) == (tok.pad_id, tok.eos_id)
