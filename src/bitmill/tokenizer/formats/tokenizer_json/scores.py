"""Reads numbers as tokenizers does, which is not always to the nearest float.

Its JSON parser, serde_json, converts the digits to a float and then scales that by a power of ten.
The result can be off by one in the last bit, which can decide a tie between Unigram paths.
"""

_POWERS = [float(f"1e{exponent}") for exponent in range(309)]
_SURE_DIGITS = 19  # this many digits always fit into 64 bits


def read_score(text: str) -> float:
    if len(text) <= _SURE_DIGITS + 1 and "e" not in text and "E" not in text:
        return int(text.replace(".", "")) / _POWERS[len(text) - 1 - text.index(".")]
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits = (whole + fraction).lstrip("0") or "0"
    kept = len(digits)
    if kept > _SURE_DIGITS:  # those that do not fit are dropped
        kept = _SURE_DIGITS + (int(digits[: _SURE_DIGITS + 1]) < 2**64)
    scale = (int(exponent) if exponent else 0) - len(fraction) + len(digits) - kept
    value = float(int(digits[:kept]))
    while value and scale <= -len(_POWERS):
        value, scale = value / _POWERS[-1], scale + len(_POWERS) - 1
    if value and scale >= len(_POWERS):
        raise ValueError("the number is out of range")
    if value:
        value = value / _POWERS[-scale] if scale < 0 else value * _POWERS[scale]
    return -value if text[0] == "-" else value
