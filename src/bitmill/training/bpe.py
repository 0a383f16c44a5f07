"""`bitmill.train_bpe`: `train` for byte-level BPE."""

from collections.abc import Iterable
from typing import Literal

from bitmill.documents.inputs import Name, Names
from bitmill.documents.layout import Kind, Quoting
from bitmill.tokenizer.tokenizer import Tokenizer
from bitmill.training.counting import Texts
from bitmill.training.sources import Reported
from bitmill.training.trainer import listed, train


def train_bpe(
    texts: Texts | None = None,
    *,
    files: Names | Reported | None = None,
    vocab_size: int,
    pattern: str | None = None,
    special_tokens: Iterable[str] = (),
    min_frequency: int = 0,
    max_token_length: int | None = None,
    extend: Tokenizer | Name | None = None,
    field: str = "text",
    lines: bool = False,
    separator: str | None = None,
    input_format: Kind | None = None,
    quoting: Quoting | None = None,
    on_bad_record: Literal["fail", "skip"] = "fail",
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Train a byte-level BPE tokenizer.

    It learns the same merges as the BpeTrainer of tokenizers, with any number of `threads`.

    >>> trained = bitmill.train_bpe(["low lower lowest"], vocab_size=258)
    >>> trained.encode_with_offsets("slow").tokens
    ['s', 'low']

    The arguments are those of `train`, except that a special token may be repeated.

    Raises:
        TypeError: `texts` is a single text or a whole table, or an argument has the wrong type.
        InputError: Both or neither of `texts` and `files` are given, the corpus is empty or has a
            bad record, `vocab_size` is too small, or another option has a wrong value.
        OSError: A file cannot be read.
        UnsupportedError: The tokenizer to extend is not BPE.
        LimitError: `vocab_size` is above the limit on a vocabulary's entries.
    """
    return train(
        texts,
        files=files,
        vocab_size=vocab_size,
        extend=extend,
        pattern=pattern,
        special_tokens=dict.fromkeys(listed(special_tokens)).keys(),
        min_frequency=min_frequency,
        max_token_length=max_token_length,
        field=field,
        lines=lines,
        separator=separator,
        input_format=input_format,
        quoting=quoting,
        on_bad_record=on_bad_record,
        threads=threads,
        progress=progress,
    )
