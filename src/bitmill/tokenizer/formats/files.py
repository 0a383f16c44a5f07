"""Reading model files as people really save them."""

from pathlib import Path
from typing import TypeVar

import msgspec

from bitmill.errors import FormatError, LimitError

MAX_FILE_BYTES = 2**29

T = TypeVar("T")


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        # A pipe has no size, so the read is bounded too.
        if path.stat().st_size <= MAX_FILE_BYTES:
            data = file.read(MAX_FILE_BYTES + 1)
            if len(data) <= MAX_FILE_BYTES:
                return data
    raise LimitError(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")


def decode_json(data: bytes | msgspec.Raw, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError as error:
        raise FormatError(f"{what} is not as it should be: {error}") from None
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise FormatError(
                f"{what} is truncated: its JSON ends early; download it again"
            ) from None
        raise FormatError(f"{what} is damaged: {error}") from None
    except UnicodeDecodeError:
        raise FormatError(f"{what} holds invalid UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise LimitError(f"{what} nests too deeply") from None
