"""Maps files into memory without using up file descriptors.

On Unix, before Python 3.13, each `mmap.mmap` keeps a descriptor, and a process often may have only
1,024 of those, while shuffled reads need thousands of shards at hand.
"""

import mmap
import os
import sys
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_MAX_MAPPINGS = 30_000  # by default Linux allows a process 65,530
_LIVE = weakref.WeakSet[object]()

if sys.platform == "win32":

    def _map(descriptor: int, size: int) -> NDArray[np.uint8]:
        _LIVE.add(mapping := mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))
        return np.frombuffer(mapping, np.uint8)

else:
    import ctypes

    _LIBC = ctypes.CDLL(None, use_errno=True)
    _LIBC.mmap.restype = ctypes.c_ssize_t
    _LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    _LIBC.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]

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

    def _map(descriptor: int, size: int) -> NDArray[np.uint8]:
        address = _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        if address == -1:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
        _LIVE.add(mapping := _Mapping(address, size))
        return np.asarray(mapping)


def mapped(path: Path) -> NDArray[np.uint8]:
    with path.open("rb", buffering=0) as file:
        if not (size := os.fstat(file.fileno()).st_size):
            return np.frombuffer(b"", np.uint8)
        try:
            return _map(file.fileno(), size)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None


def mappings_are_scarce() -> bool:
    """Whether a reader should let go of a shard before it maps another."""
    return len(_LIVE) >= _MAX_MAPPINGS
