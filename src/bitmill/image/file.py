"""Images on disk: sections of JSON, and the arrays that they refer to. See docs/images.md."""

from __future__ import annotations

import json
import mmap
import os
import struct
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from bitmill.errors import FormatError, UnsupportedError
from bitmill.files.atomic import write_atomically

MAGIC = b"\x89bitmill"
VERSION = 1

# The file is a header, the JSON, the arrays at multiples of 64 bytes, and a tail. The header is:
#
#   bytes 0 to 7   8 to 11   12 to 15    16 to 23    24 to 39
#   magic          version   JSON size   file size   checksum of all that follows
_HEADER = struct.Struct("<8sIIQ16s")
_ALIGNMENT = 64
_TAIL = 256  # zeros, since kernels read whole vectors
_DTYPES = ("b1", "u1", "u2", "u4", "u8", "f4", "f8")
_REMEDY = "copy or compile it again"


def write_image(path: Path, sections: Mapping[str, object]) -> None:
    """Write an image atomically. A section may hold JSON values and one-dimensional arrays."""
    write_atomically(path, _parts(sections))


def image_bytes(sections: Mapping[str, object]) -> bytes:
    """Return the bytes that `write_image` would write."""
    return b"".join(_parts(sections))


def _parts(sections: Mapping[str, object]) -> list[bytes | memoryview]:
    arrays: list[bytes | memoryview] = []
    size = 0

    def refer(array: Any) -> Mapping[str, object]:
        nonlocal size
        reference = {"array": [array.dtype.str[1:], size, array.size]}
        arrays.extend([array.ravel().data, bytes(-array.nbytes % _ALIGNMENT)])
        size += _aligned(array.nbytes)
        return reference

    contents = json.dumps(sections, default=refer, separators=(",", ":")).encode()
    start = _aligned(_HEADER.size + len(contents))
    body = [contents.ljust(start - _HEADER.size, b"\0"), *arrays, bytes(_TAIL)]
    checksum = xxhash.xxh3_128()
    for part in body:
        checksum.update(part)
    header = _HEADER.pack(MAGIC, VERSION, len(contents), start + size + _TAIL, checksum.digest())
    return [header, *body]


def digest(section: object) -> str:
    """Hash a section. The hash is the same after the section has been written and read back."""

    def refer(array: Any) -> list[str]:
        return [array.dtype.str[1:], xxhash.xxh3_128_hexdigest(array.ravel().data)]

    return xxhash.xxh3_128_hexdigest(json.dumps(section, default=refer, sort_keys=True).encode())


def read_image(data: bytes | mmap.mmap) -> dict[str, Any]:
    """Return an image's sections. Their arrays are views of `data`, and keep it alive."""
    import numpy as np

    view = memoryview(data).toreadonly()
    json_size = _checked_json_size(view)
    arrays = view[_aligned(_HEADER.size + json_size) : -_TAIL]

    def resolve(fields: dict[str, Any]) -> Any:
        if len(fields) != 1 or not isinstance(fields.get("array"), list):
            return fields
        dtype, offset, count = fields["array"]
        if dtype not in _DTYPES or offset % _ALIGNMENT or min(offset, count) < 0:
            raise ValueError("an array has an invalid type, offset or size")
        return np.frombuffer(arrays, "<" + dtype, count, offset)

    try:
        return dict(json.loads(view[_HEADER.size :][:json_size].tobytes(), object_hook=resolve))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"the image is damaged ({error}); {_REMEDY}") from None


def _checked_json_size(image: memoryview) -> int:
    if image[: len(MAGIC)].tobytes() != MAGIC or len(image) < _HEADER.size:
        raise FormatError(f"the image is truncated or damaged; {_REMEDY}")
    _, version, json_size, size, checksum = _HEADER.unpack_from(image)
    if version != VERSION:
        raise UnsupportedError(
            f"the image has format version {version}, and this bitmill reads version {VERSION}; "
            "upgrade bitmill, or compile the image again"
        )
    if len(image) != size:
        state = "truncated" if len(image) < size else "damaged"
        raise FormatError(
            f"the image is {state}: it has {len(image):,} bytes of {size:,}; {_REMEDY}"
        )
    if xxhash.xxh3_128_digest(image[_HEADER.size :]) != checksum:
        raise FormatError(f"the image is damaged: its checksum is wrong; {_REMEDY}")
    return int(json_size)


def map_file(file: BinaryIO) -> bytes | mmap.mmap:
    """Map the whole of a regular file into memory, which other processes that map it share.

    Windows can neither replace nor delete a mapped file, so there an image is copied into pages of
    the process's own.
    """
    if (size := os.fstat(file.fileno()).st_size) == 0:
        return b""
    if sys.platform == "win32":
        file.seek(0)
        if (head := file.read(len(MAGIC))) == MAGIC:
            pages = mmap.mmap(-1, size)
            pages.write(head)
            while part := file.read(min(2**20, size - pages.tell())):
                pages.write(part)
            return pages
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
