"""The forms in which transformers takes texts and pairs."""

from collections.abc import Sequence
from itertools import chain
from typing import Any


def unzipped(batch: Sequence[Any]) -> tuple[Any, Any]:
    """Separate the sides of a batch of word-list pairs, which transformers 4 passes as tuples."""
    are_pairs = (isinstance(each, tuple) and len(each) == 2 and is_list(each[0]) for each in batch)
    if batch and all(are_pairs):
        return [each[0] for each in batch], [each[1] for each in batch]
    return batch, None


def as_batch(text: Any, pair: Any, is_split: bool) -> tuple[bool, Any, Any]:
    """Return whether the input is a batch, and then its texts and pairs in batch form."""
    if not is_list(text) or (is_split and not (text and is_list(text[0]))):
        is_absent = pair is None or (isinstance(pair, str | list | tuple) and not pair)
        return False, [text], None if is_absent else [pair]
    if pair is None and not is_split and text and all(is_list(t) and len(t) == 2 for t in text):
        return True, [each[0] for each in text], [each[1] for each in text]
    return True, text, pair


def size_of(texts: Any, pairs: Any, is_split: bool) -> int | None:
    """Count the characters, or return None if transformers would reject any of the texts."""
    if not texts or not (pairs is None or (is_list(pairs) and len(pairs) == len(texts))):
        return None
    strings = [*texts, *(pairs or ())]
    if is_split:
        if not all(map(is_list, strings)):
            return None
        strings = list(chain.from_iterable(strings))
    try:
        for string in strings:
            if not str.isascii(string):
                string.encode()  # this fails on a lone surrogate, which bitmill would accept
    except (TypeError, UnicodeEncodeError):
        return None
    return sum(map(len, strings))


def frozen(texts: Sequence[Any]) -> list[Any]:
    """Copy the lists, since the caller may change them before a lazy result is read."""
    return [text if isinstance(text, str) else list(text) for text in texts]


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple)
