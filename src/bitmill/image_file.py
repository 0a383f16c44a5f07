"""Images on disk: sections of JSON, and the arrays that they refer to. See docs/images.md."""

import hashlib
import mmap
import os
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from bitmill.atomic import write_atomically
from bitmill.errors import FormatError, UnsupportedError

MAGIC = b"\x89bitmill"
VERSION = 1

# Magic, version, the JSON's size, the file's size, and the SHA-256 of all that follows.
_HEADER = struct.Struct("<8sIIQ32s")
_ALIGNMENT = 64
_TAIL = 256  # zeros, since kernels read whole vectors
_DTYPES = {name: np.dtype("<" + name) for name in ("b1", "u1", "u2", "u4", "u8", "f4", "f8")}

T = TypeVar("T")


def write_image(path: Path, sections: Mapping[str, object]) -> None:
    """Each section is anything that msgspec can encode, and may hold NumPy arrays."""
    arrays: list[bytes | memoryview] = []
    size = 0

    def refer(array: NDArray[Any]) -> tuple[str, int, int]:
        nonlocal size
        reference = (array.dtype.str[1:], size, array.size)
        arrays.extend([np.ascontiguousarray(array).data, bytes(-array.nbytes % _ALIGNMENT)])
        size += _aligned(array.nbytes)
        return reference

    contents = msgspec.json.encode(sections, enc_hook=refer)
    start = _aligned(_HEADER.size + len(contents))
    body = [contents.ljust(start - _HEADER.size, b"\0"), *arrays, bytes(_TAIL)]
    checksum = hashlib.sha256()
    for part in body:
        checksum.update(part)
    header = _HEADER.pack(MAGIC, VERSION, len(contents), start + size + _TAIL, checksum.digest())
    write_atomically(path, [header, *body])


class ImageFile:
    """An image that has passed its checksum. Its arrays lie in `data`, and keep that alive."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        view = memoryview(data)
        if view[: len(MAGIC)] != MAGIC or len(view) < _HEADER.size:
            raise FormatError("the image is truncated or damaged; copy or compile it again")
        _, version, json_size, size, checksum = _HEADER.unpack_from(view)
        if version != VERSION:
            raise UnsupportedError(
                f"the image has format version {version}, and this bitmill reads version "
                f"{VERSION}; upgrade bitmill, or compile the image again"
            )
        if len(view) != size:
            raise FormatError(
                f"the image is {'truncated' if len(view) < size else 'damaged'}: it has "
                f"{len(view):,} bytes of {size:,}; copy or compile it again"
            )
        if hashlib.sha256(view[_HEADER.size :]).digest() != checksum:
            raise FormatError(
                "the image is damaged: its checksum is wrong; copy or compile it again"
            )
        self._arrays = view[_aligned(_HEADER.size + json_size) : -_TAIL]
        self._sections = self._decode(view[_HEADER.size :][:json_size], dict[str, msgspec.Raw])

    def section(self, name: str, shape: type[T]) -> T:
        return self._decode(self._sections.get(name, b"null"), shape)

    def _decode(self, data: bytes | memoryview | msgspec.Raw, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=shape, dec_hook=self._array)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(f"the image is damaged: {error}") from None

    def _array(self, _: type, reference: Any) -> NDArray[Any]:
        dtype, offset, count = reference
        if dtype not in _DTYPES or offset % _ALIGNMENT or not 0 <= count <= len(self._arrays):
            raise ValueError("an array is not as it should be")
        return np.frombuffer(self._arrays[offset:], _DTYPES[dtype], count)


def map_file(file: BinaryIO) -> bytes | mmap.mmap:
    """The whole of a regular file, shared with every process that maps it."""
    if os.fstat(file.fileno()).st_size == 0:
        return b""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
