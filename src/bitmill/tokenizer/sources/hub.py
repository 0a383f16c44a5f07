"""Downloads a tokenizer's files from the hub into huggingface_hub's cache, all from one commit.

One request returns the commit of a revision and the list of its files. Only that list shows which
files exist. A failed download does not, because an outage and a mirror's 404 raise the same error.
"""

import threading
import time
import warnings
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from bitmill.tokenizer.sources.hub_cache import (
    Holdings,
    RepositoryCache,
    is_commit,
    tokenizer_files,
)
from bitmill.tokenizer.sources.source import MODEL_FILES

# The timeouts for listing a repository, with and without a cached copy to fall back on.
_SECONDS_IF_CACHED = 3.0
_SECONDS_IF_NOT_CACHED = 30.0
_PAUSES_BEFORE_RETRIES = (1.0, 2.0, 4.0)
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)

_NOT_LOCAL = "it is not a file, folder or tiktoken encoding"


class _Listing(NamedTuple):
    commit: str
    files: list[str]


class _UnreachableError(Exception):
    """A request to the hub failed. The message gives the cause."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def fetch_model(repository: str, revision: str | None) -> Path:
    """Return the path of the model's file in the cache. Its companions are in the same folder."""
    try:
        validate_repo_id(repository)
    except errors.HFValidationError:
        raise FileNotFoundError(f"{repository}: {_NOT_LOCAL}, nor a valid hub id") from None
    revision = revision or "main"
    cache = RepositoryCache(repository)
    cached_commit = cache.commit_of(revision)
    cached = cache.holdings(cached_commit) if cached_commit else Holdings()
    if is_commit(revision) and cached.complete_model and not cached.doubtful:
        return cached.complete_model

    try:
        listing = _list(repository, revision, is_cached=cached.complete_model is not None)
    except _UnreachableError as error:
        return _from_cache_alone(repository, cached, error)
    cache.record_listing(listing.commit, listing.files)
    try:
        model = _download(repository, listing, cache)
    except _UnreachableError as error:
        if listing.commit == cached_commit or not cached.complete_model or cached.doubtful:
            raise FileNotFoundError(f"{repository}: {error}") from None
        warnings.warn(
            f"{repository}: {revision} has a newer commit, but {error}; "
            f"the cached commit {cached_commit} is used",
            stacklevel=2,
        )
        return cached.complete_model
    cache.record_commit(revision, listing.commit)  # last, so it never points to a partial download
    return model


def _from_cache_alone(repository: str, cached: Holdings, error: _UnreachableError) -> Path:
    if cached.model is None:
        raise FileNotFoundError(f"{repository}: {_NOT_LOCAL}; it is not cached, and {error}")
    remedy = "load it once while the hub is reachable, or load a folder that holds all of its files"
    if cached.missing:
        raise FileNotFoundError(
            f"{repository}: {error}, and the cache lacks {', '.join(cached.missing)}, "
            f"which the model has or may have; {remedy}"
        )
    if cached.doubtful:
        warnings.warn(
            f"{repository}: {error}, and the cache does not record whether the model has "
            f"{', '.join(cached.doubtful)}, so it is loaded without them; to be sure, {remedy}",
            stacklevel=2,
        )
    return cached.model


def _list(repository: str, revision: str, *, is_cached: bool) -> _Listing:
    if constants.HF_HUB_OFFLINE:
        raise _UnreachableError("HF_HUB_OFFLINE is set")
    if is_cached:
        return _list_within(_SECONDS_IF_CACHED, repository, revision)
    for pause in _PAUSES_BEFORE_RETRIES:
        try:
            return _list_within(_SECONDS_IF_NOT_CACHED, repository, revision)
        except _UnreachableError as error:
            if error.status not in _TRANSIENT_STATUSES:
                raise
        time.sleep(pause)
    return _list_within(_SECONDS_IF_NOT_CACHED, repository, revision)


def _list_within(seconds: float, repository: str, revision: str) -> _Listing:
    """List a repository within a deadline.

    The request runs in a thread, because the client's timeout applies to each step separately, and
    not at all to the DNS lookup.
    """
    api = huggingface_hub.HfApi()
    answer: Future[huggingface_hub.ModelInfo] = Future()

    def ask() -> None:
        try:
            answer.set_result(api.model_info(repository, revision=revision, timeout=2 * seconds))
        except Exception as error:  # the HTTP library, and so the errors, vary by release
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        info = answer.result(seconds)
    except TimeoutError:
        raise _UnreachableError(f"the hub gave no answer in {seconds:g} seconds") from None
    except errors.RevisionNotFoundError:
        raise FileNotFoundError(f"{repository}: the hub has no revision {revision!r}") from None
    except Exception as error:
        raise _explained(error) from None
    if not (isinstance(info.sha, str) and is_commit(info.sha)) or info.siblings is None:
        raise _UnreachableError("the hub's answer lacks its commit or its files; check HF_ENDPOINT")
    if is_commit(revision) and info.sha != revision:
        raise _UnreachableError(f"the hub answered with another commit, {info.sha}")
    return _Listing(info.sha, [file.rfilename for file in info.siblings])


def _download(repository: str, listing: _Listing, cache: RepositoryCache) -> Path:
    if not (names := tokenizer_files(listing.files)):
        raise FileNotFoundError(f"{repository} on the hub has no {', '.join(MODEL_FILES)}")
    for name in names:
        if cache.path_of(listing.commit, name).is_file():
            continue
        try:
            huggingface_hub.HfApi().hf_hub_download(repository, name, revision=listing.commit)
        except Exception as error:
            raise _UnreachableError(f"its {name} was not downloaded: {_explained(error)}") from None
        if not cache.path_of(listing.commit, name).is_file():
            raise _UnreachableError(f"the hub served its {name} from another commit; try again")
    return cache.path_of(listing.commit, names[0])


def _explained(error: BaseException) -> _UnreachableError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        cause = "the model is gated; accept its terms on the hub, and run `hf auth login`"
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = "the hub has no such public model; for a private one, run `hf auth login`"
    elif status in (401, 403):
        cause = f"the hub answered {status}; check the name, and your token with `hf auth whoami`"
    elif status == 404:
        cause = "the hub answered 404; check the name and the revision"
    elif status is not None:
        cause = f"the hub answered {status}; try again later"
    else:
        cause = f"the request to the hub failed ({type(error).__name__}: {error})"
    return _UnreachableError(cause, status)
