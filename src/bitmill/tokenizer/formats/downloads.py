"""Downloads model files, into the caches that their own libraries use."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bitmill.atomic import write_atomically
from bitmill.errors import FormatError
from bitmill.tokenizer.formats.encodings import Encoding
from bitmill.tokenizer.formats.source import MAX_FILE_BYTES

TIKTOKEN_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings"


def hub_model(repository: str, names: Sequence[str], revision: str | None) -> tuple[str, Path]:
    """The first of `names` that the repository has."""
    from huggingface_hub import try_to_load_from_cache

    unreachable = None
    for name in names:
        if unreachable and not try_to_load_from_cache(repository, name, revision=revision):
            continue  # asking again would only wait again
        try:
            if path := _hub_download(repository, name, revision):
                return name, path
        except _UnreachableError as error:  # offline, a later one may still be in the cache
            unreachable = error
    if unreachable:
        raise FileNotFoundError(str(unreachable))
    raise FileNotFoundError(f"{repository} on the hub has no {', '.join(names)}")


def hub_file(repository: str, name: str, revision: str | None) -> Path | None:
    """None if the repository has no such file, or it is out of reach."""
    try:
        return _hub_download(repository, name, revision)
    except _UnreachableError:
        return None


class _UnreachableError(Exception):
    pass


def _hub_download(repository: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import constants, errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        cause = "the model is gated; accept its terms on the hub, and run `hf auth login`"
    except errors.RevisionNotFoundError:
        cause = f"the hub has no revision {revision!r} of it"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "it is no file, folder or tiktoken encoding, and the hub has no such public model"
    except errors.LocalEntryNotFoundError:
        reason = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the hub did not serve it"
        raise _UnreachableError(
            f"{repository}: it is no file, folder or tiktoken encoding; "
            f"it is not cached, and {reason}"
        ) from None
    except errors.HfHubHTTPError as error:
        cause = f"it is no local file, and the hub answered {error.response.status_code} for it"
    raise FileNotFoundError(f"{repository}: {cause}")


def rank_file(encoding: Encoding) -> bytes:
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
        with contextlib.suppress(OSError):  # a cache that cannot be written is no error
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, [data])
    return data


def _download(address: str) -> bytes:
    import http.client
    import urllib.request

    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            return bytes(response.read(MAX_FILE_BYTES))
    except (OSError, http.client.HTTPException) as error:
        raise FileNotFoundError(
            f"{address} is not in tiktoken's cache, and cannot be downloaded ({error}); "
            "set TIKTOKEN_CACHE_DIR, or load the rank file by its path"
        ) from None
