"""Downloads the rank files of tiktoken's encodings, into the cache that tiktoken uses."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from bitmill.errors import FormatError
from bitmill.files.atomic import write_atomically
from bitmill.tokenizer.sources.encodings import KnownEncoding
from bitmill.tokenizer.sources.source import MAX_FILE_BYTES

TIKTOKEN_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings"


def rank_file(encoding: KnownEncoding) -> bytes:
    address = f"{TIKTOKEN_ADDRESS}/{encoding.file}.tiktoken"
    default = str(Path(tempfile.gettempdir(), "data-gym-cache"))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR", default))
    cached = Path(folder, hashlib.sha1(address.encode(), usedforsecurity=False).hexdigest())

    if folder:  # an empty setting turns the cache off
        with contextlib.suppress(OSError), cached.open("rb") as file:
            if hashlib.sha256(data := file.read(MAX_FILE_BYTES)).hexdigest() == encoding.checksum:
                return data
    data = _download(address)
    if hashlib.sha256(data).hexdigest() != encoding.checksum:
        raise FormatError(f"{address}: the download has the wrong checksum; try again")
    if folder:
        with contextlib.suppress(OSError):  # failing to write the cache is not an error
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, [data])
    return data


def _download(address: str) -> bytes:
    import http.client
    import urllib.error
    import urllib.request

    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            return bytes(response.read(MAX_FILE_BYTES))
    except (OSError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError):
            error.close()  # it is also the open response
        raise FileNotFoundError(
            f"{address} is not in tiktoken's cache, and cannot be downloaded ({error}); "
            "set TIKTOKEN_CACHE_DIR, or load the rank file by its path"
        ) from None
