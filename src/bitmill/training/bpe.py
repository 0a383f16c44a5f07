"""`bitmill.train_bpe`: trains a byte-level BPE tokenizer, or extends one."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

import bitmill
from bitmill.arguments import one_of, true_or_false, whole_number
from bitmill.documents.inputs import Name, Names
from bitmill.documents.layout import Kind, Layout, Quoting
from bitmill.documents.record_file import Skip
from bitmill.documents.selection import Selection, select
from bitmill.errors import FormatError, InputError, UnsupportedError, option
from bitmill.runtime import thread_count
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.config import Config, with_config
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteBpe,
    Dialect,
    Merges,
    Missing,
    Pattern,
    Spec,
    Split,
)
from bitmill.tokenizer.tokenizer import Tokenizer, core_of
from bitmill.tokenizer.vocabulary import Vocabulary, check_count
from bitmill.training.counting import Texts, count_files, count_texts
from bitmill.training.merging import Learner

PATTERNS = {
    "gpt2": Pattern(well_known.GPT2, Dialect.ONIGURUMA),
    "cl100k": Pattern(well_known.CL100K, Dialect.RUST),
    "llama3": Pattern(well_known.LLAMA3, Dialect.ONIGURUMA),
    "qwen": Pattern(well_known.QWEN, Dialect.ONIGURUMA),
    "o200k": Pattern(well_known.O200K, Dialect.ONIGURUMA),
    "tekken": Pattern(well_known.TEKKEN, Dialect.ONIGURUMA),
}

_REFERENCE = "tokenizers 0.23"
_MOST_LISTED = 20  # bad records, in a warning


class Reported(NamedTuple):
    """Files as the command passes them, so that it can report on them in its own way."""

    selection: Selection
    skip: Skip


class _Skipped:
    def __init__(self) -> None:
        self.count = 0
        self.listed: list[str] = []

    def add(self, message: str) -> None:
        self.count += 1
        if self.count <= _MOST_LISTED:
            self.listed.append(message)

    def __str__(self) -> str:
        more = self.count - len(self.listed)
        title = (
            "skipped 1 bad record:" if self.count == 1 else f"skipped {self.count:,} bad records:"
        )
        return "\n  ".join([title, *self.listed, *([f"and {more:,} more"] if more else [])])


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

    Args:
        texts: Any iterable of texts, or of lists of them. It is read once.
        files: Files, folders, globs and URLs, as for `corpus.build`, which also explains `field`,
            `lines`, `separator`, `input_format` and `quoting`.
        vocab_size: The size of the result, counting bytes and special tokens. A small corpus may
            give fewer tokens.
        pattern: The split pattern: "gpt2" (the default), "cl100k", "llama3", "qwen", "o200k",
            "tekken", or a regex in the syntax of tokenizer.json.
        special_tokens: Special tokens, which get the first new ids.
        min_frequency: Stop when the most frequent pair occurs fewer times than this.
        max_token_length: New tokens have fewer bytes than this, but two are always allowed.
        extend: A byte-level BPE tokenizer to add tokens to, or a source for `bitmill.load`. It
            keeps all of its ids and rules.
        on_bad_record: With "skip", the bad records of `files` are left out, and one warning counts
            them and gives the file, line and cause of the first twenty.
        progress: Whether to show progress bars. By default they appear only on a terminal.

    Raises:
        TypeError: `texts` is a single text or a whole table, or an argument has the wrong type.
        InputError: Both or neither of `texts` and `files` are given, the corpus is empty or has a
            bad record, `vocab_size` is too small, or another option has a wrong value.
        OSError: A file cannot be read.
        UnsupportedError: The tokenizer to extend is not byte-level BPE.
        LimitError: `vocab_size` is above the limit on a vocabulary's entries.
    """
    layout = Layout(field, true_or_false("lines", lines), separator, input_format, quoting)
    layout.check()
    if (texts is None) == (files is None):
        raise InputError("give either texts or files")
    if files is None and layout != Layout():
        raise InputError(
            "field, lines, separator, input_format and quoting are for files, not for texts"
        )
    skips = one_of("on_bad_record", on_bad_record, ("fail", "skip")) == "skip"
    if files is None and skips:
        raise InputError("on_bad_record is for files, not for texts")
    check_count(whole_number("vocab_size", vocab_size))
    least = whole_number(option("min_frequency"), min_frequency)
    longest = 2**32
    if max_token_length is not None:
        longest = min(
            max(whole_number(option("max_token_length"), max_token_length, least=2) - 1, 2), 2**32
        )
    threads = thread_count(threads)

    specials = _checked(special_tokens)
    base = _untrained(pattern, specials) if extend is None else _extensible(extend, pattern)
    spec = core_of(base).lexicon.spec
    learner = Learner(spec)
    added = {token.text: token for token in spec.added_tokens}
    added |= {
        text: AddedToken(text, learner.id_for(text)) for text in specials if text not in added
    }
    if vocab_size < learner.size:
        held = "the 256 bytes" if extend is None else "the vocabulary to extend"
        raise InputError(
            f"the vocabulary size must be at least {learner.size:,}, for {held} and the special "
            f"tokens, not {vocab_size:,}"
        )

    if files is None:
        counter = count_texts(core_of(base), texts, threads, progress)
    else:
        skipped = _Skipped()
        if not isinstance(files, Reported):
            files = Reported(select(files, layout), skipped.add)
        skip = files.skip if skips else None
        counter = count_files(core_of(base), files.selection, layout, skip, threads, progress)
        if skipped.count:
            warnings.warn(str(skipped), stacklevel=2)
    pairs = counter.finish(learner.sizes(), longest)
    if not pairs.words:
        raise InputError("the corpus is empty: there is no text to learn from")
    learner.learn(pairs, vocab_size, least, progress)

    spec = replace(spec, reference=_REFERENCE, model=learner.model())
    spec = replace(spec, added_tokens=tuple(added.values()))
    return from_spec(with_config(spec, Config()) if extend is None else spec)


def _checked(special_tokens: Iterable[str]) -> list[str]:
    texts = list(special_tokens)
    if isinstance(special_tokens, str | dict) or not all(isinstance(t, str) for t in texts):
        raise TypeError("special_tokens must be a list of str")
    for text in texts:
        if not text or text.encode(errors="ignore").decode() != text:
            raise InputError(f"the special token {text!r} is empty or holds a surrogate")
        if len(text) == 1 and alphabet.read(text) not in (None, text.encode()):
            raise InputError(f"{text!r} cannot be a special token: it is how a byte is written")
    return list(dict.fromkeys(texts))


def _untrained(pattern: str | None, specials: Sequence[str]) -> Tokenizer:
    """Make a tokenizer with no merges.

    As in tokenizers, the special tokens come first, and their text in the corpus is ordinary text.
    """
    tokens = list(dict.fromkeys([*specials, *sorted(alphabet.CHARACTERS)]))
    no_merges = Merges(*np.empty((3, 0), np.uint32))
    model = ByteBpe(Vocabulary.of_spellings(tokens), no_merges, False, Missing.DROPPED)
    return from_spec(Spec(_REFERENCE, model, (Split(_pattern(pattern)),)))


def _pattern(text: str | None) -> Pattern:
    if not isinstance(text, str | None):
        raise TypeError(f"pattern must be a str, not {type(text).__name__}")
    if named := PATTERNS.get("gpt2" if text is None else text.lower().removesuffix("_base")):
        return named
    if text is None or re.fullmatch(r"([a-zA-Z0-9][\w.-]*)?", text):
        raise InputError(f"no pattern is called {text!r}; give {', '.join(PATTERNS)} or a regex")
    try:
        parse(pattern := Pattern(text, Dialect.ONIGURUMA))
    except FormatError as error:
        raise InputError(str(error)) from None
    return pattern


def _extensible(source: Tokenizer | Name, pattern: str | None) -> Tokenizer:
    if pattern is not None:
        raise InputError("a vocabulary that is extended keeps its pattern, so give none")
    base = source if isinstance(source, Tokenizer) else bitmill.load(source)
    if not isinstance(core_of(base).lexicon.spec.model, ByteBpe):
        raise UnsupportedError(
            f"only byte-level BPE can be extended, not {core_of(base).compiled.family}"
        )
    return base
