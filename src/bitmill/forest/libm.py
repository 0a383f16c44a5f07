"""The C library's float32 functions, which XGBoost calls.

Their last bit often differs from that of NumPy's functions, and from that of a rounded float64.
"""

import ctypes
from typing import Literal

import numpy as np

from bitmill.forest.spec import Floats

_C_LIBRARY = ctypes.PyDLL(None)
_SIGNATURE = ctypes.PYFUNCTYPE(ctypes.c_float, ctypes.c_float)


def apply(name: Literal["expf", "expm1f", "logf", "log1pf"], values: Floats) -> Floats:
    """Call the function of this name on each value."""
    function = _SIGNATURE((name, _C_LIBRARY))
    results = np.fromiter(map(function, values.ravel().tolist()), np.float32, values.size)
    return results.reshape(values.shape)
