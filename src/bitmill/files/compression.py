"""Unpacks gzip, zstd, bz2 and xz. The standard library's files may ignore a damaged end."""

import bz2
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from bitmill.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_STEP = 2**16  # a decompressor copies what it leaves unread, so it is given little at a time
_LONG_WINDOWS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


class Codec(NamedTuple):
    name: str
    magic: bytes  # a regex
    suffixes: tuple[str, ...]
    start: Callable[[], Any]


CODECS = (
    Codec("gzip", rb"\x1f\x8b", (".gz", ".gzip"), partial(zlib.decompressobj, 31)),
    Codec(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18",
        (".zst", ".zstd"),
        partial(zstd.ZstdDecompressor, options=_LONG_WINDOWS),
    ),
    Codec("bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)", (".bz2",), bz2.BZ2Decompressor),
    Codec("xz", rb"\xfd7zXZ\x00", (".xz",), lzma.LZMADecompressor),
)


def codec_of(head: bytes, name: str) -> Codec | None:
    """By content, unless there is too little of it to tell."""
    for codec in CODECS:
        if re.match(codec.magic, head) or (len(head) < 10 and name.endswith(codec.suffixes)):
            return codec
    return None


def unpacked(chunks: Iterable[bytes], codec: Codec, most: int) -> Iterator[bytes]:
    """All members of an archive, in parts of at most so many bytes."""
    member = codec.start()
    steps = (chunk[at : at + _STEP] for chunk in chunks for at in range(0, len(chunk), _STEP))
    for data in steps:
        while True:
            if member is None:
                if not (data := data.lstrip(b"\0")):  # padding
                    break
                member = codec.start()
            try:
                part = member.decompress(data, most)
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise InputError(f"the {codec.name} archive is damaged ({error})") from None
            yield part
            if member.eof:
                data, member = member.unused_data, None
            elif not (data := getattr(member, "unconsumed_tail", b"")) and len(part) < most:
                break
    if member is not None:
        raise InputError(f"the {codec.name} archive is truncated; copy or download it again")
