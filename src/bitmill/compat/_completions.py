"""Estimates, as tiktoken does, which ids the end of a text may have once more text follows."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import pairwise

from bitmill.tokenizer.tokenizer import Tokenizer

_NOT_WHITESPACE = "\x1c\x1d\x1e\x1f"  # `str.isspace` accepts these, but Unicode does not


class Completer:
    def __init__(self, tokenizer: Tokenizer, ranks: Mapping[bytes, int]) -> None:
        self._tokenizer = tokenizer
        self._ranks = ranks
        self._tokens = sorted(ranks)

    def stable_count(self, ids: list[int], last_word: str) -> int:
        """Count the ids before the last word, and before any whitespace that it could join."""
        count, size = len(ids), len(last_word.encode())
        while size > 0:
            count -= 1
            size -= len(self._bytes_of(ids[count]))
        if self._is_blank(ids[count]):
            while count and self._is_blank(ids[count - 1]):
                count -= 1
        return count

    def completions(self, tail: str) -> list[list[int]]:
        """Return each list of ids that can cover `tail`. The last token may extend past it."""
        data = tail.encode()
        ways: set[tuple[int, ...]] = {
            (self._ranks[token],) for token in self._tokens_starting_with(data)
        }
        for cut in range(1, len(data)):
            for token in self._tokens_starting_with(data[cut:]):
                ways.add(tuple(self._covering(data[:cut] + token, len(data))))
        head, last = tail[:-1], tail[-1]
        if head and last.isspace() and last not in _NOT_WHITESPACE:
            # The usual patterns separate the last space from the others when a word follows.
            ways.add((*self._merge(head.encode()), *self._merge(last.encode())))
        return sorted(map(list, ways))

    def _tokens_starting_with(self, prefix: bytes) -> Iterator[bytes]:
        at = bisect_left(self._tokens, prefix)
        while at < len(self._tokens) and self._tokens[at].startswith(prefix):
            yield self._tokens[at]
            at += 1

    def _covering(self, data: bytes, size: int) -> Iterator[int]:
        """Encode `data`, and yield the ids that cover its first `size` bytes."""
        try:
            ids = self._tokenizer.encode(data.decode())
        except UnicodeDecodeError:
            ids = self._merge(data)
        for number in ids:
            yield number
            if (size := size - len(self._bytes_of(number))) <= 0:
                return

    def _merge(self, data: bytes) -> list[int]:
        """Apply BPE with no pattern, to bytes that a Tokenizer would split or refuse."""
        ranks, parts = self._ranks, [bytes([byte]) for byte in data]
        while True:
            pairs = enumerate(left + right for left, right in pairwise(parts))
            merges = [(ranks[pair], at, pair) for at, pair in pairs if pair in ranks]
            if not merges:
                return [ranks[part] for part in parts]
            _, at, pair = min(merges)
            parts[at : at + 2] = [pair]

    def _is_blank(self, number: int) -> bool:
        token = self._bytes_of(number)
        return token in self._ranks and not token.strip(b" \t\n")

    def _bytes_of(self, number: int) -> bytes:
        return self._tokenizer.decode_bytes([number])
