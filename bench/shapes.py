"""The workloads, or shapes, each as a list of turns. No text is encoded twice."""

import base64
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

WARM_UP = "warm-up"  # the measure of a turn whose time does not count
_GREETING = "The first calls belong to loading. "


class Turn(NamedTuple):
    """The calls that one library makes before the next library runs."""

    measure: str  # the column of the table that this turn counts toward
    call: str  # "load", or a field of `libraries.Calls`
    inputs: list[Any]  # one for each call: a text, or for "batch" a list of texts

    def size(self) -> int:
        """The bytes of text that the turn's time is spent on."""
        if self.call == "load":
            return 0
        batches = self.inputs if self.call == "batch" else [self.inputs]
        return sum(len(text.encode()) for texts in batches for text in texts)

    def kept(self) -> int:
        """How many of the last outputs are kept to be checked. The others are dropped at once."""
        return len(self.inputs) // 10 or 1

    def checked_texts(self) -> list[str]:
        last = self.inputs[-self.kept() :]
        if self.call == "batch":
            return [texts[row] for texts in last for row in checked_rows(texts)]
        return last


def checked_rows(batch: Sequence[str]) -> range:
    """Choose the rows to check: the last, and others spread evenly, about 100 kB in all."""
    return range(len(batch))[:: -(sum(map(len, batch)) // 100_000 + 1)]


def load(measure: str) -> list[Turn]:
    return [Turn(measure, "load", [_GREETING])]


def calls(documents: list[str]) -> list[Turn]:
    fresh, short, prompts = _divide(documents, 8_000_000, 1_000_000, 1_000_000)
    chunks = _cut(fresh, 10_000)
    return [
        *(Turn(WARM_UP, call, [_GREETING]) for call in ("to_anything", "to_list", "decode")),
        *_turns("10 kB", "to_anything", chunks, 50),
        *_turns("50 B", "to_list", _cut(short, 50), 1000),
        *_turns("2 kB", "to_list", _cut(prompts, 2000), 50),
        *_turns("decode", "decode", chunks[:100], 10),
    ]


def batches(documents: list[str]) -> list[Turn]:
    medium, tiny, large = _divide(documents, 6_144_000, 3_600_000, 16_000_000)
    return [
        Turn(WARM_UP, "batch", [[_GREETING * 500] * 64]),  # large enough to start every thread
        *_turns("medium", "batch", _groups(_cut(medium, 2000), 32), 8),
        *_turns("tiny", "batch", _groups(_cut(tiny, 60), 20_000), 1),
        *_turns("large", "batch", _groups(_cut(large, 16_000), 500), 1),
    ]


def words() -> list[Turn]:
    rng, size, count = random.Random(0), 50_000, 6

    def drawn_from(letters: str) -> list[str]:
        return ["".join(rng.choices(letters, k=size)) for _ in range(count)]

    kinds = {
        "one character": [character * size for character in "a0 \n-="],
        "DNA": drawn_from("ACGT"),
        "proteins": drawn_from("ACDEFGHIKLMNPQRSTVWY"),
        "digits": drawn_from("0123456789"),
        "base64": [base64.b64encode(rng.randbytes(size * 3 // 4)).decode() for _ in range(count)],
    }
    return [
        Turn(WARM_UP, "to_list", [_GREETING]),
        *(Turn(kind, "to_list", [text]) for kind, texts in kinds.items() for text in texts),
    ]


def _divide(documents: list[str], *sizes: int) -> Iterator[bytes]:
    """Yield consecutive parts of these sizes, scaled down together if the text is too short."""
    data = "\n".join(documents).encode()
    scale, start = min(1, len(data) / sum(sizes)), 0
    for size in sizes:
        end = start + int(size * scale)
        yield data[start:end]
        start = end


def _cut(data: bytes, size: int) -> list[str]:
    return [data[at : at + size].decode(errors="ignore") for at in range(0, len(data), size)]


def _groups(items: list[T], size: int) -> list[list[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def _turns(measure: str, call: str, inputs: list[Any], calls_in_a_turn: int) -> list[Turn]:
    return [Turn(measure, call, group) for group in _groups(inputs, calls_in_a_turn)]
