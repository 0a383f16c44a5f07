"""Random orders that take no memory, and are the same on every version of Python and NumPy.

Users' training runs resume by these orders, so they must never change.
"""

from math import isqrt

from xxhash import xxh64_intdigest

_ROUNDS = 8
_LEAST_SIDE = 4  # a smaller square mixes poorly


def random_number(*key: int | str) -> int:
    """A number of 64 bits that depends only on the key."""
    return xxh64_intdigest(" ".join(map(str, key)).encode())


class Permutation:
    """A shuffled `range(size)`, chosen by the key.

    This is a Feistel network over the cells of a square. A cell beyond `size` goes through the
    network again, until one within it comes out.
    """

    def __init__(self, size: int, *key: int | str) -> None:
        self._size, self._side = size, max(isqrt(size) + 1, _LEAST_SIDE)
        self._key = random_number(size, *key) >> 1

    def __call__(self, index: int) -> int:
        side = self._side
        while True:
            row, column = divmod(index, side)
            for key in range(self._key, self._key + _ROUNDS):
                noise = xxh64_intdigest(column.to_bytes(8, "little"), key)
                row, column = column, (row + noise) % side
            if (index := row * side + column) < self._size:
                return index
