"""Turns the sums of the leaves into scores."""

from collections.abc import Callable

import numpy as np

from bitmill import _native
from bitmill.forest import libm
from bitmill.forest.spec import Average, Floats, Link, Output

_LARGEST_EXPONENT = 88.7  # of XGBoost's sigmoid
LEAST_GAP = np.float32(1e-6)  # between two of XGBoost's expectiles

for _choice in (*Average, *Link):
    _native.for_all_threads(_choice)


def _is_averaged(output: Output, raw: bool) -> bool:
    return output.average is Average.ALWAYS or (output.average is Average.UNLESS_RAW and not raw)


def needs_finishing(output: Output, *, raw: bool) -> bool:
    is_linked = not raw and output.link is not Link.IDENTITY
    return is_linked or _is_averaged(output, raw) or output.offset is not None


def finish(sums: Floats, output: Output, trees_per_output: int, *, raw: bool) -> Floats:
    """Average, offset and link the sums, which have one row per input row and are overwritten."""
    if _is_averaged(output, raw):
        sums /= max(trees_per_output, 1)
    if output.offset is not None:
        sums += output.offset
    if raw or output.link is Link.IDENTITY:
        return sums
    with np.errstate(all="ignore"):
        return _linked(sums, output)


def _linked(raw: Floats, output: Output) -> Floats:
    exp: Callable[[Floats], Floats] = np.exp if output.numpy_exp else _c_exp
    match output.link:
        case Link.SIGMOID:
            return 1 / (1 + exp(-output.slope * raw))
        case Link.CAPPED_SIGMOID:
            return 1 / (1 + exp(np.minimum(-raw, _LARGEST_EXPONENT)))
        case Link.SOFTMAX:
            powers = exp(raw - raw.max(axis=1, keepdims=True))
            totals = powers.cumsum(axis=1, dtype=np.float64)[:, -1:]  # unlike `sum`, in order
            return powers / totals.astype(raw.dtype)
        case Link.PAIRWISE_SOFTMAX:
            powers = exp(raw - raw.max(axis=1, keepdims=True))
            powers /= powers.sum(axis=1, keepdims=True)
            return powers
        case Link.EXP:
            return exp(raw)
        case Link.EXP_MINUS_ONE:
            limits, values = np.finfo(raw.dtype), np.expm1(raw, dtype=np.float64)
            return values.clip(limits.epsneg - 1, limits.max).astype(raw.dtype)
        case Link.SOFTPLUS:
            return np.log1p(exp(raw), dtype=np.float64).astype(raw.dtype, copy=False)
        case Link.SIGNED_SQUARE:
            return np.sign(raw) * raw * raw
        case Link.STEP:
            return (raw > 0).astype(raw.dtype)
        case Link.SORTED:
            return np.sort(raw, axis=1, kind="stable")
        case Link.SOFTPLUS_GAPS:
            raw[:, 1:] = LEAST_GAP + _softplus(raw[:, 1:])
            return raw.cumsum(axis=1)
        case Link.MEAN_AND_VARIANCE:
            raw[:, 1:] = exp(2 * raw[:, 1:])
            return raw
        case Link.IDENTITY:
            return raw


def _softplus(values: Floats) -> Floats:
    """Match XGBoost to the last bit, since adding a negative output may cancel the higher bits."""
    return np.maximum(values, 0) + libm.apply("log1pf", libm.apply("expf", -np.abs(values)))


def _c_exp(values: Floats) -> Floats:
    powers = np.array(values, np.float64, order="C")
    _native.exp(powers.reshape(-1))
    return powers.astype(values.dtype, copy=False)
