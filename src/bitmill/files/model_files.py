"""Reading a model's file, whichever engine it is for."""

import os
from typing import BinaryIO

from bitmill.errors import FormatError, LimitError


def read_rest(file: BinaryIO, max_bytes: int, head: bytes = b"") -> bytes:
    """Return the whole content of a file, of which `head` has already been read."""
    if os.fstat(file.fileno()).st_size <= max_bytes:
        if file.seekable():
            file.seek(0)
            head = b""
        parts = [head] if head else []
        # Read in parts, since a pipe has no size and `read(n)` allocates all n bytes at once.
        while sum(map(len, parts)) <= max_bytes:
            if not (part := file.read(2**26)):
                return b"".join(parts)
            parts.append(part)
    raise LimitError(f"the file is larger than the limit of {max_bytes:,} bytes")


def refuse_pointer(data: bytes) -> None:
    if data.startswith(b"version https://git-lfs"):
        raise FormatError("this is a Git LFS pointer, not the file; run `git lfs pull`")
