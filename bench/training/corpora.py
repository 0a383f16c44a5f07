"""Divides documents into text to train on and text to hold out, and writes them."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

_HELD_OUT = 0.02


def divide(documents: list[str]) -> tuple[list[str], list[str]]:
    """Return the documents to train on, and those to hold out."""
    shuffled = random.Random(0).sample(documents, len(documents))
    count = max(1, round(len(shuffled) * _HELD_OUT))
    return shuffled[count:], shuffled[:count]


def size_of(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def first_bytes(documents: list[str], size: float) -> Iterator[str]:
    """Yield documents until they have `size` bytes, starting again if they run out."""
    for document in cycle(documents):
        if size <= 0:
            return
        size -= len(document.encode())
        yield document


def write(path: Path, documents: Iterable[str]) -> Path:
    """Write the documents to a .jsonl file, or their lines that are not blank to a .txt file."""
    records: dict[str, bytes] = {}
    with path.open("wb") as file:
        for document in documents:
            if document not in records:
                records[document] = _record(document, path.suffix).encode()
            file.write(records[document])
    return path


def _record(document: str, suffix: str) -> str:
    if suffix == ".txt":
        # The libraries differ in when they put a space before a line, so each line has one.
        lines = filter(str.strip, re.split("[\r\n]", document))
        return "".join(f" {line.removeprefix(' ')}\n" for line in lines)
    return json.dumps({"text": document}, ensure_ascii=False) + "\n"
