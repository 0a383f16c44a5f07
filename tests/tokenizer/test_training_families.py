"""Training SentencePiece BPE, WordPiece and Unigram, and training like another tokenizer."""

import json
import random
from collections import Counter

import click
import pytest
import tokenizers
from support import ATOMS, config, documents, load, real, real_file, seeded
from tokenizers import models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import bitmill
from bitmill import InputError, UnsupportedError, train
from bitmill.cli import commands
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.training.blanks import BYTE_TOKENS
from tools import vocabularies

MODELS = ["bpe", "sentencepiece-bpe", "unigram", "wordpiece"]
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def corpus():
    return [text[:1500] for text in documents()[::5]]


def trials():
    rng = random.Random(0)
    noise = ["".join(rng.choices(ATOMS, k=30)) for _ in range(20)]
    return [*(text[:600] for text in documents()[1::9]), *noise, "a</s> b[SEP] <0x41>", ""]


def written(tok):
    return json.loads(tokenizer_json(tok._core.lexicon))


def right_bpe(texts, **options):
    tok = tokenizers.Tokenizer(models.BPE())
    tok.pre_tokenizer = pre_tokenizers.Metaspace()
    first = ["<unk>", "<s>", "</s>", *BYTE_TOKENS]
    trainer = trainers.BpeTrainer(special_tokens=first, show_progress=False, **options)
    tok.train_from_iterator(texts, trainer)
    return json.loads(tok.to_str())["model"]


def check_bpe(texts, **options):
    ours = written(train(texts, model="sentencepiece-bpe", **options))["model"]
    right = right_bpe(texts, **options)
    assert (ours["vocab"], ours["merges"]) == (right["vocab"], right["merges"])
    return ours


def check_saved(tok, folder):
    tok.save_json(folder)
    right = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    auto = AutoTokenizer.from_pretrained(folder)
    for text in trials():
        ids = tok.encode(text, parse_special_tokens=True)
        assert ids == right.encode(text).ids == auto.encode(text)
    assert (auto.eos_token_id, auto.pad_token_id) == (tok.eos_id, tok.pad_id)
    return auto


def test_sentencepiece_bpe_has_the_same_merges_on_real_text():
    assert len(check_bpe(corpus(), vocab_size=3000)["merges"]) > 1000


@seeded
def test_sentencepiece_bpe_has_the_same_merges_among_ties_and_runs(rng):
    atoms = rng.sample([*"ab " * 20, *ATOMS], rng.randint(1, 4))
    texts = ["".join(rng.choices(atoms, k=rng.randint(1, 30))) for _ in range(rng.randint(1, 20))]
    options = {"vocab_size": rng.randint(275, 330), "min_frequency": rng.choice([0, 0, 2, 5])}
    if rng.random() < 0.3:
        options["max_token_length"] = rng.randint(2, 8)
    check_bpe(texts, **options)


def test_the_same_merges_when_the_counts_fall_far():
    """The frequent pairs run out, so the rare ones must be counted after all."""
    check_bpe(["abcd abab"] * 20_000 + ["cabbed bead dab"], vocab_size=290)


def test_wordpiece_has_the_same_vocabulary():
    """tokenizers numbers `##a` and the like in hash order, and ties go by number. Listing them as
    special tokens gives it our order."""
    ours = train(corpus(), model="wordpiece", vocab_size=3500).vocab()
    first = [t for t in sorted(ours, key=ours.get) if len(t.removeprefix("##")) == 1]

    def right(special_tokens, **options):
        tok = tokenizers.Tokenizer(models.WordPiece())
        tok.normalizer = normalizers.BertNormalizer(lowercase=False)
        tok.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        options |= {"special_tokens": special_tokens, "show_progress": False}
        tok.train_from_iterator(corpus(), trainers.WordPieceTrainer(**options))
        return tok.get_vocab()

    assert len(first) < 2500
    assert right(BERT_TOKENS, vocab_size=0).keys() == {*BERT_TOKENS, *first}
    assert right(BERT_TOKENS + first, vocab_size=3500) == ours


@pytest.mark.parametrize("model", MODELS[1:])
def test_other_libraries_load_each_family(model, tmp_path):
    tok = train(corpus(), model=model, vocab_size=2500, special_tokens=["</s>"], threads=1)
    assert tok.vocab_size == 2500
    assert tok.token_to_id("</s>") == tok.eos_id
    auto = check_saved(tok, tmp_path)
    assert auto.unk_token in ("<unk>", "[UNK]")
    if model != "wordpiece":
        for text in (f"x{text}" for text in trials()):
            assert tok.decode(tok.encode(text)) == auto.decode(auto.encode(text)) == text
    again = train(corpus()[::-1], model=model, vocab_size=2500, special_tokens=["</s>"], threads=3)
    assert again.fingerprint == tok.fingerprint


@pytest.mark.parametrize("model", ["sentencepiece-bpe", "unigram"])
def test_text_never_becomes_a_byte_token(model):
    tok = train(["a<0x41>b c<0x41>d e<0x41>f"] * 9, model=model, vocab_size=400)
    assert tok.decode(tok.encode("x<0x41>y<0xEF>")) == "x<0x41>y<0xEF>"


def test_more_special_tokens_leave_the_usual_ones():
    tok = train(["a"], model="sentencepiece-bpe", vocab_size=300, special_tokens=["<x>", "<eos>"])
    assert tok.special_tokens == {"<unk>": 0, "<s>": 1, "<x>": 2, "<eos>": 3}
    assert (tok.bos_id, tok.eos_id) == (1, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["roberta-base", "smollm2", "mistral-v1", "bert-base-uncased", "t5-small"]
)
def test_like_keeps_the_rules(name, tmp_path):
    base = real(name)
    tok = train(corpus(), like=base, vocab_size=2500, special_tokens=["<new>"])
    assert tok.vocab_size == 2500
    assert tok.special_tokens.keys() == {*base.special_tokens, "<new>"}
    old, new = written(base), written(tok)
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        assert new[stage] == old[stage]
    assert new["model"]["type"] == old["model"]["type"]

    def named(each):
        ids = [each.bos_id, each.eos_id, each.pad_id, *each.encode("")]
        return [None if number is None else each.id_to_token(number) for number in ids]

    assert named(tok) == named(base)
    assert tok.chat_template == base.chat_template
    check_saved(tok, tmp_path)


@pytest.mark.slow
def test_like_learns_what_transformers_does():
    path = str(vocabularies.tokenizer_json("roberta-base"))
    right = PreTrainedTokenizerFast(tokenizer_file=path).train_new_from_iterator(
        corpus(), 1500, show_progress=False
    )
    tok = train(corpus(), like=real("roberta-base"), vocab_size=1500)
    assert tok.vocab() == right.get_vocab()
    assert [tok.encode(text) for text in trials()] == right(trials()).input_ids


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"), [("t5-small", "spiece.model"), ("mistral-v3", "tokenizer.model")]
)
def test_like_a_sentencepiece_file(name, file, tmp_path):
    base = real_file(name, file)
    tok = train(corpus(), like=base, vocab_size=3000)
    assert tok.special_tokens.keys() == {*base.special_tokens, "<unk>"}
    for text in ["ﬁne  Ａ", " x y "]:
        assert tok.decode(tok.encode(text)) == base.decode(base.encode(text))
    check_saved(tok, tmp_path)


def llama_like():
    marks = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    file = written(train(["a"], model="sentencepiece-bpe", vocab_size=300))
    return load(
        file | {"normalizer": {"type": "Sequence", "normalizers": marks}, "pre_tokenizer": None}
    )


def test_a_model_that_never_splits_still_learns_words():
    tok = train(["one two\nthree    four"] * 9, like=llama_like(), vocab_size=999)
    tokens = tok.encode_with_offsets("one two\nthree    four").tokens
    assert tokens == ["▁one", "▁two", "\n", "three", "▁▁▁▁four"]


def test_like_keeps_a_prefix_and_a_suffix():
    file = written(train(["a"], model="sentencepiece-bpe", vocab_size=261))
    file["model"] |= {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    file["pre_tokenizer"] = {"type": "WhitespaceSplit"}
    tok = train(["low low low o lot"], like=load(file), vocab_size=270, min_frequency=3)
    assert tok.encode_with_offsets("low o lot").tokens == ["low</w>", "o</w>", "lo", "##t</w>"]


def test_extending_goes_on_where_sentencepiece_bpe_stopped():
    texts = [text.encode("ascii", "ignore").decode() + "é" for text in corpus()]
    first = train(texts, model="sentencepiece-bpe", vocab_size=500)
    whole = train(texts, model="sentencepiece-bpe", vocab_size=800)
    assert train(texts, extend=first, vocab_size=800).fingerprint == whole.fingerprint


@pytest.mark.slow
@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer.model"])
def test_extending_sentencepiece_bpe_keeps_every_id(file, tmp_path):
    base = real_file("mistral-v1", file)
    tok = train(corpus(), extend=base, vocab_size=34_000, special_tokens=["<new>"])
    assert tok.vocab().items() >= base.vocab().items()
    assert (tok.vocab_size, tok.special_tokens["<new>"]) == (34_000, 32_000)
    assert len(tok.encode_batch(corpus()).ids) < 0.8 * len(base.encode_batch(corpus()).ids)
    for text in corpus():
        assert tok.decode(tok.encode(text, add_special_tokens=False)) == text
    check_saved(tok, tmp_path)


def test_rare_characters_can_be_left_to_the_bytes():
    tok = train(["aaa日 aa日a"], model="sentencepiece-bpe", vocab_size=300, limit_alphabet=2)
    assert tok.encode_with_offsets("aaa日").tokens == ["▁aaa", "<0xE6>", "<0x97>", "<0xA5>"]


@pytest.mark.slow
def test_a_cap_keeps_exactly_the_most_frequent_words(tmp_path):
    rng = random.Random(0)
    words = [f"{rng.randrange(200_000):040x}"[::-1] for _ in range(130_000)]  # several tallies full
    counts = Counter(words)
    kept = sorted(counts, key=lambda word: (-counts[word], word))[:500]
    options = {"model": "wordpiece", "vocab_size": 600}
    right = train([word for word in kept for _ in range(counts[word])], **options).fingerprint
    (tmp_path / "words.txt").write_text("\n".join(words))
    report = f"dropped the rarest {len(counts) - 500:,} of {len(counts):,} distinct words"
    for source in {"texts": words, "threads": 1}, {"files": tmp_path, "lines": True, "threads": 3}:
        with pytest.warns(UserWarning, match=report):
            assert train(**source, max_words=500, **options).fingerprint == right


def test_a_cap_that_is_not_reached_changes_nothing():
    capped = train(["a b c"], vocab_size=300, max_words=3)
    assert capped.fingerprint == train(["a b c"], vocab_size=300).fingerprint


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"texts": [""]}, "corpus is empty"),
        ({"vocab_size": 4}, "must be at least"),
        ({"special_tokens": ["<a>", "<a>"]}, "'<a>' is given twice"),
        ({"special_tokens": [""]}, "is empty"),
        ({"max_words": 0}, "max_words must be at least 1"),
    ],
)
def test_refusals_of_every_model(model, options, words):
    with pytest.raises(InputError, match=words):
        train(**{"texts": ["a b"], "vocab_size": 300, "model": model, **options})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "bert"}, "model must be"),
        ({"model": "wordpiece", "vocab_size": 7}, "at least 8, for an alphabet of 3"),
        ({"model": "sentencepiece-bpe", "vocab_size": 261}, "at least 262.*limit_alphabet"),
        ({"model": "unigram", "vocab_size": 261}, "at least 281, for an alphabet of 22"),
        ({"model": "unigram", "min_frequency": 2}, "min_frequency does not apply"),
        ({"model": "unigram", "limit_alphabet": 2}, "limit_alphabet does not apply"),
        ({"limit_alphabet": 2}, "limit_alphabet does not apply"),
        ({"model": "wordpiece", "pattern": "gpt2"}, "pattern does not apply"),
        ({"model": "unigram", "special_tokens": ["<0x41>"]}, "how a byte is written"),
        ({"like": "a", "extend": "b"}, "either like or extend"),
    ],
)
def test_refusals_of_options(options, words):
    with pytest.raises(InputError, match=words):
        train(**{"texts": ["ab"], "vocab_size": 300, **options})


def test_the_command(tmp_path, monkeypatch):
    def run(*arguments):
        command = ["train", "a.txt", "--vocab-size=300", *arguments]
        return commands.main(command, standalone_mode=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("low lower lowest")
    run("--model=wordpiece", "--out=first/")
    run("--like=first", "--out=second.bitmill")
    right = train(["low lower lowest"], model="wordpiece", vocab_size=300)
    assert bitmill.load("first").vocab() == bitmill.load("second.bitmill").vocab() == right.vocab()
    assert not (tmp_path / "second.bitmill").read_bytes().startswith(b"{")
    with pytest.raises(click.UsageError, match="would be overwritten"):
        run("--like=first", "--out=first/")
    with pytest.raises(click.UsageError, match="bitmill convert"):
        run("--out=a.tiktoken")


def test_refusals_of_tokenizers():
    with pytest.raises(InputError, match='is bpe, so leave out model="unigram"'):
        train(["a"], like=load(config()), model="unigram", vocab_size=300)
    words = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    with pytest.raises(UnsupportedError, match="WordLevel model cannot be trained"):
        train(["a"], like=load({"model": words}), vocab_size=300)
