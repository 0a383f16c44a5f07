"""Writes a Unigram score so that tokenizers, which rounds twice, reads the very same float."""

import math
from collections.abc import Iterator
from decimal import Decimal

import msgspec

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.formats.tokenizer_json.scores import read_score


def written_score(score: float) -> msgspec.Raw:
    for text in _spellings(score):
        if read_score(text) == score:
            return msgspec.Raw(text.encode())
    raise UnsupportedError(f"tokenizers reads no number as the score {score!r}")


def _spellings(score: float) -> Iterator[str]:
    yield repr(score)
    exact = Decimal(score)
    for digits in range(16, 21):
        scale = digits - 1 - exact.adjusted()
        nearest = round(exact.scaleb(scale))
        step = max(1, int(math.ulp(nearest)))
        for mantissa in (nearest, nearest - step, nearest + step):
            yield f"{Decimal(mantissa).scaleb(-scale):e}"
