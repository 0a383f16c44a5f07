"""Decompresses gzip, zstd, bz2 and xz.

It uses the decompressor objects, since the standard library's file classes may silently ignore
damage at the end of a file. gzip goes through zlib-ng, which accepts and refuses exactly what zlib
does. ISA-L is a little faster, but refuses some valid headers that are split between two reads.
"""

import bz2
import lzma
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

from bitmill.errors import InputError
from bitmill.files.chunks import Chunks, gathered, peek

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_STEP = 2**16  # a decompressor copies what it leaves unread, so it is given little at a time
_LONG_WINDOWS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_DAMAGE: tuple[Any, ...] = (OSError, zlib_ng.error, lzma.LZMAError, zstd.ZstdError)
# The magic numbers of zip (which includes workbooks), 7z, LZ4 and tar.
_UNSUPPORTED = re.compile(rb'PK\x03\x04|7z\xbc\xaf|\x04"M\x18|(?s:.{257})ustar(\x00|  \x00)')


class Codec(NamedTuple):
    name: str
    magic: bytes  # a regex
    suffixes: tuple[str, ...]
    start: Callable[[], Any]


CODECS = (
    Codec("gzip", rb"\x1f\x8b", (".gz", ".gzip"), partial(zlib_ng.decompressobj, 31)),
    Codec(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18",
        (".zst", ".zstd"),
        partial(zstd.ZstdDecompressor, options=_LONG_WINDOWS),
    ),
    Codec("bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)", (".bz2",), bz2.BZ2Decompressor),
    Codec("xz", rb"\xfd7zXZ\x00", (".xz",), lzma.LZMADecompressor),
)
SUFFIXES = tuple(suffix for codec in CODECS for suffix in codec.suffixes)
_ANY_MAGIC = re.compile(b"|".join([*(codec.magic for codec in CODECS), _UNSUPPORTED.pattern]))


class ArchiveError(InputError):
    """The file holds other files."""


class Content(NamedTuple):
    head: bytes  # the first chunk, which `chunks` also yields
    chunks: Chunks
    was_compressed: bool


def decompress(chunks: Chunks, name: str, chunk_size: int) -> Content:
    """Return a file's content, decompressed if need be. An archive of several files is refused."""
    head, chunks = peek(chunks)
    layers = 0
    while layers < 2 and (codec := _codec_of(head, "" if layers else name)):
        head, chunks = peek(gathered(_members(chunks, codec, chunk_size), chunk_size))
        layers += 1  # a download may have been compressed a second time
    if _ANY_MAGIC.match(head):
        raise ArchiveError("this is a workbook or an archive of files; unpack or convert it")
    return Content(head, chunks, layers > 0)


def _codec_of(head: bytes, name: str) -> Codec | None:
    """Detect the codec by its magic number, or by the file's suffix if the file is too short."""
    is_short = len(head) < 10
    for codec in CODECS if is_short or _ANY_MAGIC.match(head) else ():
        if re.match(codec.magic, head) or (is_short and name.lower().endswith(codec.suffixes)):
            return codec
    return None


def _members(chunks: Iterable[bytes], codec: Codec, most: int) -> Iterator[bytes]:
    """Decompress all concatenated members of a file, in parts of at most `most` bytes."""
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
            except _DAMAGE as error:
                raise InputError(f"the {codec.name} archive is damaged ({error})") from None
            yield part
            if member.eof:
                data, member = member.unused_data, None
            elif not (data := getattr(member, "unconsumed_tail", b"")) and len(part) < most:
                break
    if member is not None:
        raise InputError(f"the {codec.name} archive is truncated; copy or download it again")
