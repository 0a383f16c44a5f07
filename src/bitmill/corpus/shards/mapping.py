"""Maps files into memory without holding them open.

Before Python 3.13 each `mmap.mmap` keeps a file descriptor, and a process often may have only
1,024 of those, while shuffled reads need thousands of shards at hand.
"""

import ctypes
import mmap
import os
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = ctypes.c_ssize_t
_LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_LIBC.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]

_MAX_MAPPINGS = 30_000  # by default Linux allows a process 65,530


class _Mapping:
    """The base of an array. The memory is unmapped when the last view of it is gone."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, True),  # read-only
        }
        weakref.finalize(self, _LIBC.munmap, address, size).atexit = False


_LIVE = weakref.WeakSet[_Mapping]()


def mapped(path: Path) -> NDArray[np.uint8]:
    with path.open("rb", buffering=0) as file:
        if not (size := os.fstat(file.fileno()).st_size):
            return np.frombuffer(b"", np.uint8)
        address = _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
        if address == -1:
            raise OSError(code := ctypes.get_errno(), os.strerror(code), str(path))
    _LIVE.add(mapping := _Mapping(address, size))
    return np.asarray(mapping)


def mappings_are_scarce() -> bool:
    """Whether a reader should let go of a shard before it maps another."""
    return len(_LIVE) >= _MAX_MAPPINGS
