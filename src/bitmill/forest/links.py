"""From the sums of the leaves to scores."""

import numpy as np

from bitmill.forest.spec import Average, Floats, Link, Output

_LARGEST_EXPONENT = 88.7  # of XGBoost's sigmoid


def finish(sums: Floats, output: Output, trees_per_output: int, *, raw: bool) -> Floats:
    """`sums` has a row for each row scored, and is overwritten."""
    if output.average is Average.ALWAYS or (output.average is Average.UNLESS_RAW and not raw):
        sums /= max(trees_per_output, 1)
    if output.offset is not None:
        sums += output.offset
    if raw or output.link is Link.IDENTITY:
        return sums
    with np.errstate(all="ignore"):
        return _linked(sums, output)


def _linked(raw: Floats, output: Output) -> Floats:
    match output.link:
        case Link.SIGMOID:
            return 1 / (1 + _exp(-output.slope * raw))
        case Link.CAPPED_SIGMOID:
            return 1 / (1 + _exp(np.minimum(-raw, _LARGEST_EXPONENT)))
        case Link.SOFTMAX:
            powers = _exp(raw - raw.max(axis=1, keepdims=True))
            totals = powers.cumsum(axis=1, dtype=np.float64)[:, -1:]  # in order, as `sum` is not
            return powers / totals.astype(raw.dtype)
        case Link.PAIRWISE_SOFTMAX:
            powers = _exp(raw - raw.max(axis=1, keepdims=True))
            powers /= powers.sum(axis=1, keepdims=True)
            return powers
        case Link.EXP:
            return _exp(raw)
        case Link.SOFTPLUS:
            return np.log1p(_exp(raw), dtype=np.float64).astype(raw.dtype, copy=False)
        case Link.SIGNED_SQUARE:
            return np.sign(raw) * raw * raw
        case Link.STEP:
            return (raw > 0).astype(raw.dtype)
        case Link.IDENTITY:
            return raw


def _exp(values: Floats) -> Floats:
    """NumPy's own, in single precision, is further from the truth than C's."""
    return np.exp(values, dtype=np.float64).astype(values.dtype, copy=False)
