"""`bitmill.train`: checks the options, and takes a tokenizer from blank to trained."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec.structs import replace

import bitmill
from bitmill import _native
from bitmill.arguments import one_of, true_or_false, whole_number
from bitmill.documents.inputs import Name, Names
from bitmill.documents.layout import Kind, Layout, Quoting
from bitmill.errors import InputError, UnsupportedError, option
from bitmill.runtime import thread_count
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.spec import Spec
from bitmill.tokenizer.tokenizer import Tokenizer, core_of
from bitmill.tokenizer.vocabulary import check_count
from bitmill.training import blanks
from bitmill.training.blanks import Family
from bitmill.training.counting import Texts
from bitmill.training.merging import Learner
from bitmill.training.scoring import needed_characters, with_pieces
from bitmill.training.sources import Reported, Source
from bitmill.training.unigram import learn_unigram
from bitmill.training.words import word_splitter

_LONGEST_PIECE = 16  # of Unigram, by default


def train(
    texts: Texts | None = None,
    *,
    files: Names | Reported | None = None,
    vocab_size: int,
    model: Family | None = None,
    like: Tokenizer | Name | None = None,
    extend: Tokenizer | Name | None = None,
    pattern: str | None = None,
    special_tokens: Iterable[str] = (),
    min_frequency: int = 0,
    max_token_length: int | None = None,
    limit_alphabet: int | None = None,
    max_words: int | None = None,
    field: str = "text",
    lines: bool = False,
    separator: str | None = None,
    input_format: Kind | None = None,
    quoting: Quoting | None = None,
    on_bad_record: Literal["fail", "skip"] = "fail",
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Train a tokenizer, or extend one. The result is the same with any number of `threads`.

    >>> trained = bitmill.train(["low lower lowest"], model="wordpiece", vocab_size=20)
    >>> trained.encode_with_offsets("lows", add_special_tokens=False).tokens
    ['low', '##s']

    Args:
        texts: Any iterable of texts, or of lists of them. It is read once.
        files: Files, folders, globs and URLs, as for `corpus.build`, which also explains `field`,
            `lines`, `separator`, `input_format` and `quoting`.
        vocab_size: The size of the result, counting all tokens. A small corpus may give fewer.
        model: "bpe" (byte-level, the default), "sentencepiece-bpe", "unigram" or "wordpiece".
        like: A tokenizer, or a source for `bitmill.load`. The result has its family, rules, added
            tokens and templates, with a new vocabulary.
        extend: A BPE tokenizer to add tokens to, or a source. It keeps all of its ids and rules.
        pattern: The split pattern of "bpe": "gpt2" (the default), "cl100k", "llama3", "qwen",
            "o200k", "tekken", or a regex in the syntax of tokenizer.json.
        special_tokens: Special tokens, which get the first ids after those that the model needs.
        min_frequency: Stop when the most frequent pair occurs fewer times than this. Not for
            "unigram".
        max_token_length: New tokens have fewer characters than this, or fewer bytes in "bpe". Two
            are always allowed. For "unigram" the default is 17.
        limit_alphabet: Add only this many characters, the most frequent. For "sentencepiece-bpe"
            and "wordpiece".
        max_words: Cap the memory by learning from only this many distinct words, the most
            frequent. A warning says how many were dropped.
        on_bad_record: With "skip", the bad records of `files` are left out, and one warning counts
            them and gives the file, line and cause of the first twenty.
        progress: Whether to show progress bars. By default they appear only on a terminal.

    Raises:
        TypeError: `texts` is a single text or a whole table, or an argument has the wrong type.
        InputError: Both or neither of `texts` and `files` are given, the corpus is empty or has a
            bad record, `vocab_size` is below the alphabet, a special token is empty or repeated,
            or an option has a wrong value or does not apply to the model.
        OSError: A file cannot be read.
        UnsupportedError: The family of `like` cannot be trained, or `extend` is not BPE.
        LimitError: `vocab_size` is above the limit on a vocabulary's entries.
    """
    layout = Layout(field, true_or_false("lines", lines), separator, input_format, quoting)
    source = Source(texts, files, layout, on_bad_record)
    check_count(size := whole_number("vocab_size", vocab_size))
    least = whole_number(option("min_frequency"), min_frequency)
    longest = _optional("max_token_length", max_token_length, least=2)
    longest = longest and max(longest - 1, 2)
    limit_alphabet = _optional("limit_alphabet", limit_alphabet, least=0)
    max_words = _optional("max_words", max_words, least=1)
    threads, specials, extends = thread_count(threads), listed(special_tokens), extend is not None

    spec = _starting_point(model, like, extend, pattern, specials)
    family = blanks.family_of(spec.model)
    _check_specials(specials, spec)
    if least and family == "unigram":
        raise _not_for(family, "min_frequency")
    if limit_alphabet is not None and family in ("bpe", "unigram"):
        raise _not_for(family, "limit_alphabet")
    held = "the 256 bytes and " if family == "bpe" or blanks.byte_tokens(spec.model) else ""
    held = f"{'the vocabulary to extend and ' if extends else held}the special tokens"
    learner = None if family == "unigram" else Learner(spec, specials, extends=extends)
    _check_size(size, learner.size if learner else spec.vocab_size, held)

    words = source.count(word_splitter(spec, finds_special=extends), max_words, threads, progress)
    if learner is None:
        return from_spec(_unigram(spec, words, size, longest, held, threads, progress))
    if family != "bpe":
        before = learner.size
        learner.add_characters(words, limit_alphabet)
        held = f"an alphabet of {learner.size - before:,}, {held}"
        _check_size(size, learner.size, held, "; or set " + option("limit_alphabet"))
    learner.learn(words, size, least, longest, threads, progress)
    spec = learner.spec()
    return from_spec(replace(spec, reference=blanks.REFERENCE) if family == "bpe" else spec)


def _unigram(
    blank: Spec,
    words: _native.WordCounts,
    size: int,
    longest: int | None,
    held: str,
    threads: int,
    progress: bool | None,
) -> Spec:
    reserved = set(blank.model.vocabulary.tokens())
    seen = set(map(chr, words.characters()[0].nonzero()[0].tolist())) - reserved
    unseen = sorted(needed_characters(blank) - seen - reserved)
    characters = len(seen) + len(unseen)
    _check_size(size, blank.vocab_size + characters, f"an alphabet of {characters:,}, {held}")
    room, longest = size - blank.vocab_size - len(unseen), longest or _LONGEST_PIECE
    pieces = learn_unigram(
        words, room, longest=longest, reserved=reserved, threads=threads, progress=progress
    )
    return with_pieces(blank, pieces, unseen)


def listed(special_tokens: Iterable[str]) -> list[str]:
    texts = list(special_tokens)
    if isinstance(special_tokens, str | dict) or not all(isinstance(t, str) for t in texts):
        raise TypeError("special_tokens must be a list of str")
    for text in texts:
        if not text or text.encode(errors="ignore").decode() != text:
            raise InputError(f"the special token {text!r} is empty or holds a surrogate")
    return texts


def _starting_point(
    model: Family | None,
    like: Tokenizer | Name | None,
    extend: Tokenizer | Name | None,
    pattern: str | None,
    specials: list[str],
) -> Spec:
    if model is not None:
        one_of(option("model"), model, get_args(Family))
    if like is not None and extend is not None:
        raise InputError("give either " + option("like") + " or " + option("extend"))
    if (source := like if extend is None else extend) is None:
        if pattern is not None and model not in (None, "bpe"):
            raise _not_for(model, "pattern")
        return blanks.usual(model or "bpe", pattern, specials)
    given = option("like" if extend is None else "extend")
    if pattern is not None:
        raise InputError("the tokenizer of " + given + " keeps its pattern, so give none")
    lexicon = core_of(source if isinstance(source, Tokenizer) else bitmill.load(source)).lexicon
    family = blanks.family_of(lexicon.spec.model)
    if model not in (None, family):
        raise InputError(
            "the tokenizer of " + given + f" is {family}, so leave out " + option("model", model)
        )
    if extend is None:
        return blanks.emptied(lexicon, specials)
    if family in ("unigram", "wordpiece"):
        raise UnsupportedError(
            f"only byte-level and SentencePiece BPE can be extended, not {family}"
        )
    return lexicon.spec


def _check_specials(specials: list[str], spec: Spec) -> None:
    is_byte_level, seen = blanks.family_of(spec.model) == "bpe", set()
    for text in specials:
        if text in seen:
            raise InputError(f"the special token {text!r} is given twice")
        seen.add(text)
        spells_byte = len(text) == 1 and alphabet.read(text) not in (None, text.encode())
        if spells_byte if is_byte_level else text in blanks.byte_tokens(spec.model):
            raise InputError(f"{text!r} cannot be a special token: it is how a byte is written")


def _optional(name: str, value: int | None, *, least: int) -> int | None:
    return None if value is None else min(whole_number(option(name), value, least=least), 2**31)


def _not_for(family: str | None, name: str) -> InputError:
    return InputError(option(name) + f" does not apply to a {family} model")


def _check_size(size: int, least: int, held: str, remedy: str = "") -> None:
    if size < least:
        raise InputError(
            f"the vocabulary size must be at least {least:,}, for {held}, not {size:,}" + remedy
        )
