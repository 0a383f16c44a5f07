"""Trains one vocabulary with one library, in a process of its own, and reports on it.

The peers are set up as bitmill is by default. gigatoken's environment has no bitmill.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench.children import report

THREADS = 2
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_SPECIAL_TOKENS = {
    "bpe": [],
    "sentencepiece-bpe": ["<unk>", "<s>", "</s>", *_BYTES],
    "wordpiece": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    "unigram": ["<unk>", "<s>", "</s>", *_BYTES],
}


class Job(NamedTuple):
    model: str
    size: int
    corpus: Path  # a .txt file with a text on each line, or a .jsonl file
    held_out: Path


class Learned(NamedTuple):
    tokens: list[str]
    merges: list[list[str]] | None
    held_out_tokens: int | None


def read(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as lines:
        if path.suffix == ".txt":
            yield from (line[:-1] for line in lines)
        else:
            yield from (json.loads(line)["text"] for line in lines)


def bitmill(job: Job) -> None:
    from bitmill import train

    def learned(tok: Any) -> Learned:
        tok.save_json(saved := job.corpus.with_name("tokenizer.json"))
        count = sum(len(tok.encode(text, add_special_tokens=False)) for text in read(job.held_out))
        return _from_json(saved.read_text(encoding="utf-8"), count)

    lines = job.corpus.suffix == ".txt"
    report(
        lambda: train(files=job.corpus, lines=lines, vocab_size=job.size, model=job.model), learned
    )


def tokenizers(job: Job) -> None:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    options = {
        "vocab_size": job.size,
        "special_tokens": _SPECIAL_TOKENS[job.model],
        "show_progress": False,
    }
    match job.model:
        case "bpe":
            tok = Tokenizer(models.BPE())
            tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            alphabet = pre_tokenizers.ByteLevel.alphabet()
            trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
        case "sentencepiece-bpe":
            tok = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
            tok.pre_tokenizer = pre_tokenizers.Metaspace()
            trainer = trainers.BpeTrainer(**options)
        case "wordpiece":
            tok = Tokenizer(models.WordPiece(unk_token="[UNK]"))
            tok.normalizer = normalizers.BertNormalizer(lowercase=False)
            tok.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
            trainer = trainers.WordPieceTrainer(**options)
        case "unigram":
            tok = Tokenizer(models.Unigram())
            tok.pre_tokenizer = pre_tokenizers.Metaspace()
            trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)

    def learned(_: None) -> Learned:
        encodings = tok.encode_batch_fast(list(read(job.held_out)), add_special_tokens=False)
        return _from_json(tok.to_str(), sum(map(len, encodings)))

    report(lambda: tok.train_from_iterator(read(job.corpus), trainer), learned)


def sentencepiece(job: Job, *, from_counts: bool = False) -> None:
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    prefix = job.corpus.with_name("sentencepiece")

    def train() -> None:
        SentencePieceTrainer.train(
            input=_word_counts(job.corpus) if from_counts else job.corpus,
            input_format="tsv" if from_counts else "text",
            model_prefix=prefix,
            model_type=job.model.removeprefix("sentencepiece-"),
            vocab_size=job.size,
            hard_vocab_limit=False,
            num_threads=THREADS,
            max_sentence_length=2**30,  # by default it drops long lines
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            split_by_unicode_script=False,
            split_by_number=False,
            max_sentencepiece_length=16 if job.model == "unigram" else 512,
            character_coverage=1,
            byte_fallback=True,
            minloglevel=2,
        )

    def learned(_: None) -> Learned:
        model = SentencePieceProcessor(f"{prefix}.model")
        count = sum(map(len, model.encode(list(read(job.held_out)))))
        return Learned(model.id_to_piece(list(range(len(model)))), None, count)

    report(train, learned)


def gigatoken(job: Job) -> None:
    from gigatoken import JsonlFileSource, train_bpe

    def learned(result: Any) -> Learned:
        printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
        others = (byte for byte in range(256) if byte not in printable)
        alphabet = {byte: 256 + number for number, byte in enumerate(others)}

        def spelled(tokens: Any) -> list[str]:
            return [token.decode("latin-1").translate(alphabet) for token in tokens]

        return Learned(spelled(result[0].values()), list(map(spelled, result[1])), None)

    report(lambda: train_bpe(JsonlFileSource([str(job.corpus)], "text"), job.size, []), learned)


def _from_json(text: str, held_out_tokens: int) -> Learned:
    model = json.loads(text)["model"]
    tokens = [entry if isinstance(entry, str) else entry[0] for entry in model["vocab"]]
    return Learned(tokens, model.get("merges"), held_out_tokens)


def _word_counts(corpus: Path) -> Path:
    counts: Counter[bytes] = Counter()
    with corpus.open("rb") as file:
        while block := file.read(2**20) + file.readline():
            counts.update(words := block.split())
            counts[b""] += block.count(b" ") - len(words)  # spaces that start no word
    path = corpus.with_suffix(".tsv")
    with path.open("wb") as file:
        file.writelines(b" %b\t%d\n" % entry for entry in counts.items() if entry[1] > 0)
    return path


TRAINERS = {
    "bitmill": bitmill,
    "tokenizers": tokenizers,
    "gigatoken": gigatoken,
    "sentencepiece": sentencepiece,
    "sentencepiece, from counts": lambda job: sentencepiece(job, from_counts=True),
}

if __name__ == "__main__":
    name, model, size, corpus, held_out = sys.argv[1:]
    TRAINERS[name](Job(model, int(size), Path(corpus), Path(held_out)))
