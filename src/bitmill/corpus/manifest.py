"""What manifest.json holds. Each name here is part of that format; see docs/corpus.md."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import xxhash
from msgspec import Meta, Struct

from bitmill.documents.layout import FIRST_RULES, Kind, Layout, Quoting
from bitmill.errors import FormatError, UnsupportedError

FIRST_VERSION = 1  # has no sidecars
VERSION = 2
MANIFEST = "manifest.json"
REJECTS = "rejects.jsonl"

Format = Literal["megatron", "llmc", "parquet"]
OnBadRecord = Literal["fail", "skip"]
Overlong = Literal["skip", "truncate"]
Count = Annotated[int, Meta(ge=0, lt=2**62)]
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$", max_length=200)]


class TokenizerFacts(Struct, frozen=True):
    fingerprint: str
    vocab_size: Count


class Options(Struct, frozen=True, omit_defaults=True):
    format: Format
    shard_size: Count
    bos_id: Count | None
    eos_id: Count | None
    parse_special_tokens: bool
    on_bad_record: OnBadRecord
    field: str
    lines: bool
    separator: str | None
    input_format: Kind | None
    quoting: Quoting | None = None
    rules: Annotated[int, Meta(ge=FIRST_RULES)] = FIRST_RULES
    keep: tuple[str, ...] = ()
    chat: str | None = None  # the field with the messages, if the records are conversations
    min_tokens: Count | None = None
    max_tokens: Count | None = None
    overlong: Overlong = "skip"

    @property
    def layout(self) -> Layout:
        return Layout(
            self.field if self.chat is None else self.chat,
            self.lines,
            self.separator,
            self.input_format,
            self.quoting,
            self.rules,
            self.keep,
            self.chat is not None,
        )


class InputFacts(Struct, frozen=True):
    name: str
    bytes: Count
    stamp: str


class RangeFacts(Struct, frozen=True, omit_defaults=True):
    """What is known of a file, or of the range of one, that a unit reads."""

    kind: Kind | None = None
    checksum: str | None = None


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Everything that determines a corpus's bytes."""

    version: int
    tokenizer: TokenizerFacts
    options: Options
    inputs: list[InputFacts]
    units: list[list[RangeFacts]] = []  # early corpora have none


class File(Struct, frozen=True):
    name: FileName
    bytes: Count
    checksum: str

    @staticmethod
    def of(path: Path, name: str) -> "File":
        checksum, size = xxhash.xxh3_128(), 0
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(2**20):
                checksum.update(chunk)
                size += len(chunk)
        return File.summed(name, size, checksum)

    @staticmethod
    def summed(name: str, size: int, checksum: xxhash.xxh3_128) -> "File":
        return File(name, size, f"xxh3_128:{checksum.hexdigest()}")

    def lies_in(self, folder: Path) -> bool:
        path = folder / self.name
        return path.is_file() and path.stat().st_size == self.bytes

    def is_intact_in(self, folder: Path) -> bool:
        return self.lies_in(folder) and File.of(folder / self.name, self.name) == self


class Shard(Struct, frozen=True, omit_defaults=True):
    name: FileName  # without a suffix
    documents: Count
    tokens: Count
    files: list[File]
    sidecars: list[File] = []

    @property
    def all_files(self) -> list[File]:
        return self.files + self.sidecars


class Filtered(Struct, frozen=True):
    """The number of documents that were left out for their length, and of those that were cut."""

    too_short: Count
    too_long: Count
    truncated: Count

    @staticmethod
    def total(parts: "Iterable[Filtered | None]") -> "Filtered":
        rows = [msgspec.structs.astuple(part) for part in parts if part]
        return Filtered(*map(sum, zip((0, 0, 0), *rows, strict=True)))


class Manifest(Recipe, frozen=True, kw_only=True):
    dtype: Literal["uint8", "uint16", "int32", "uint32"]
    documents: Count
    tokens: Count
    rejected: Count
    rejects: File | None
    shards: list[Shard]
    # The first version has neither of these.
    filtered: Filtered | None = None
    lines_before: list[Count] = []  # for each unit, the lines of its file that earlier units read

    def files(self) -> list[File]:
        rejects = [self.rejects] if self.rejects else []
        return [file for shard in self.shards for file in shard.all_files] + rejects


class _Versioned(Struct):
    version: int


Stored = TypeVar("Stored", bound=Recipe)


def read_stored(path: Path, shape: type[Stored]) -> Stored:
    data = path.read_bytes()
    try:
        version = msgspec.json.decode(data, type=_Versioned).version
        if not FIRST_VERSION <= version <= VERSION:
            raise UnsupportedError(
                f"{path} has format version {version}, and this bitmill reads versions "
                f"{FIRST_VERSION} to {VERSION}; upgrade bitmill"
            )
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise FormatError(f"{path} is damaged, or is not from a bitmill corpus: {error}") from None


def to_json(stored: Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(stored)) + b"\n"
