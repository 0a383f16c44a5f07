"""The links that scikit-learn computes with NumPy. The kernels apply all others (forest/output.h).

On some CPUs NumPy's exp rounds differently from C's, and NumPy adds in an order of its own.
"""

import numpy as np

from bitmill.forest.spec import Floats, Link


def linked(raw: Floats, link: Link) -> Floats:
    """Apply the exponential or a softmax."""
    with np.errstate(all="ignore"):
        if link is Link.EXP:
            return np.exp(raw)
        rows = raw if raw.ndim == 2 else raw[:, None]
        powers: Floats = np.exp(rows - rows.max(axis=1, keepdims=True))
        if link is Link.PAIRWISE_SOFTMAX:
            powers /= powers.sum(axis=1, keepdims=True)
        else:
            powers /= powers.cumsum(axis=1)[:, -1:]  # unlike `sum`, in order
        return powers.reshape(raw.shape)
