"""Downloads model files, into the caches that their own libraries use."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from bitmill.errors import FormatError
from bitmill.tokenizer.formats.encodings import Encoding
from bitmill.tokenizer.formats.files import MAX_FILE_BYTES, read_file

TIKTOKEN_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings"


def hub_file(
    repository: str, name: str, revision: str | None, *, optional: bool = False
) -> Path | None:
    """None if the repository has no such file, or an `optional` one is out of reach."""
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
        if optional:
            return None
        reason = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the hub did not serve it"
        cause = f"it is no file, folder or tiktoken encoding; it is not cached, and {reason}"
    except errors.HfHubHTTPError as error:
        cause = f"it is no local file, and the hub answered {error.response.status_code} for it"
    raise FileNotFoundError(f"{repository}: {cause}")


def rank_file(encoding: Encoding) -> bytes:
    address = f"{TIKTOKEN_ADDRESS}/{encoding.file}.tiktoken"
    default = str(Path(tempfile.gettempdir(), "data-gym-cache"))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR", default))
    cached = Path(folder, hashlib.sha1(address.encode(), usedforsecurity=False).hexdigest())

    if folder:  # an empty setting turns the cache off
        with contextlib.suppress(OSError):
            if hashlib.sha256(data := read_file(cached)).hexdigest() == encoding.checksum:
                return data
    data = _download(address)
    if hashlib.sha256(data).hexdigest() != encoding.checksum:
        raise FormatError(f"{address}: the download has the wrong checksum; try again")
    if folder:
        with contextlib.suppress(OSError):  # a cache that cannot be written is no error
            _write_atomically(cached, data)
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


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}.tmp")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
