"""Reads a file over HTTP, and resumes from the same byte after a transient failure."""

import errno
import io
import os
import re
import ssl
import time
import urllib.request
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPException, HTTPResponse, responses
from typing import Any, NamedTuple, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from bitmill.errors import InputError

T = TypeVar("T")

WAITS = (0.25, 0.5, 1, 2, 4, 8)  # the seconds before each new attempt
_LONGEST_WAIT = 60  # the most seconds of a server's Retry-After that are obeyed
_TIMEOUT = 60
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_SHORT_GAP = 2**20  # reading and discarding this many bytes is cheaper than a new request
_URL_PUNCTUATION = "%/:=&?~+!$,;'@()*[]"


class Version(NamedTuple):
    """What the server says of a file's content. What it does not say is 0 or empty."""

    size: int
    stamp: str


def public_name(url: str) -> str:
    """The URL without its user, password and query, any of which may be a secret."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url, flags=re.DOTALL)


def version_of(url: str) -> Version:
    """Ask for a file's size and stamp. It uses GET, since a signed URL allows only one method."""
    _check_address(url)
    with closing(_with_retries(url, lambda: _get(url, 0))) as response:
        is_page = response.headers.get_content_type() == "text/html"
        if is_page and urlsplit(response.url).path[-1:] in ("", "/"):
            raise InputError(
                f"{public_name(url)} is a web page or a folder's index; give the URL of each file"
            )
        return _version_in(response)


class WebFile(io.RawIOBase):
    """A file that can seek, and that raises if the server begins to send another version."""

    def __init__(self, url: str, version: Version) -> None:
        self._url, self._version = url, version
        self._position = 0
        self._response: HTTPResponse | None = None
        self._response_position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += self._version.size or self._read_to_end()
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        if not len(buffer) or 0 < self._version.size <= self._position:
            return 0
        data = _with_retries(self._url, lambda: self._read(len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _read_to_end(self) -> int:
        while self.read(_SHORT_GAP):
            pass
        return self._position

    def _read(self, most: int) -> bytes:
        try:
            gap = self._position - self._response_position
            response = self._response
            if response is None or not 0 <= gap <= _SHORT_GAP:
                response = self._request()
            while gap := self._position - self._response_position:
                if not self._receive(response, min(gap, _SHORT_GAP)):
                    return b""
            return self._receive(response, most)
        except BaseException:
            self._hang_up()
            raise

    def _receive(self, response: HTTPResponse, most: int) -> bytes:
        data = response.read1(most)
        if not data and self._response_position < self._version.size:
            raise ConnectionError("the connection closed before the end of the file")
        self._response_position += len(data)
        return data

    def _request(self) -> HTTPResponse:
        """Request the rest of the file. A server without range support sends all of it."""
        self._hang_up()
        self._response = response = _get(self._url, self._position if self._version.size else 0)
        part = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        self._response_position = int(part[1]) if part else 0
        if self._response_position > self._position:
            raise ConnectionError("the server sent another range than was asked for")
        for was, now in zip(self._version, _version_in(response), strict=True):
            if was and now and was != now:
                raise InputError("the file has changed since the run began")
        return response

    def _hang_up(self) -> None:
        if self._response:
            self._response.close()
        self._response = None


def _check_address(url: str) -> None:
    """Validate the host and port here, since urllib's message might quote part of a password."""
    try:
        parts = urlsplit(url)
        is_valid = parts.port != 0 and bool((parts.hostname or "").encode("idna"))
    except ValueError:
        is_valid = False
    if not is_valid:
        shown = public_name(re.sub(r"(?<=://).*@", "", url, flags=re.DOTALL))
        raise InputError(
            f"{shown} has no valid host and port; in a password, write / ? # as %2F %3F %23"
        )


class _Credentials(urllib.request.BaseHandler):
    """Sends a URL's user and password to its own server, and to none that it redirects to."""

    def __init__(self, origin: tuple[str, str], user_and_password: str) -> None:
        self._origin = origin
        user, _, password = user_and_password.partition(":")
        self._header = "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if urlsplit(request.full_url)[:2] == self._origin:
            request.add_unredirected_header("Authorization", self._header)
        return request

    https_request = http_request


def _get(url: str, first_byte: int) -> HTTPResponse:
    parts = urlsplit(url)
    credentials, _, server = parts.netloc.rpartition("@")
    address = parts._replace(
        netloc=server,
        path=quote(parts.path, _URL_PUNCTUATION),
        query=quote(parts.query, _URL_PUNCTUATION),
    )
    request = urllib.request.Request(address.geturl(), headers={"User-Agent": "bitmill"})
    if first_byte:
        request.add_header("Range", f"bytes={first_byte}-")
    opener = urllib.request.build_opener()
    if credentials:
        opener.add_handler(_Credentials((parts.scheme, server), credentials))
    response: HTTPResponse = opener.open(request, timeout=_TIMEOUT)
    return response


def _version_in(response: HTTPResponse) -> Version:
    headers = response.headers
    size = headers.get("Content-Range", headers.get("Content-Length", "")).rpartition("/")[2]
    modified = headers.get("Last-Modified", "")
    if modified == headers.get("Date"):  # the file may change again within this second
        modified = ""
    return Version(int(size) if size.isdecimal() else 0, headers.get("ETag", modified))


def _with_retries(url: str, attempt: Callable[[], T]) -> T:
    waits = iter(WAITS)
    while True:
        asked = ""
        try:
            return attempt()
        except HTTPError as error:
            error.close()
            cause = f"the server answered {error.code} {responses.get(error.code, '')}".strip()
            if error.code not in _TRANSIENT_STATUSES:
                raise _refusal(url, error.code, cause) from None
            asked = error.headers.get("Retry-After", "")
        except (OSError, HTTPException) as error:
            reason = error.reason if isinstance(error, URLError) else error
            # An answer that cannot be parsed is not shown, since it may repeat the request.
            cause = "the answer was broken" if isinstance(reason, HTTPException) else str(reason)
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise ConnectionError(errno.EIO, cause, public_name(url)) from None
        if (wait := next(waits, None)) is None:
            cause = f"{len(WAITS) + 1} attempts failed, and on the last {cause}"
            raise ConnectionError(errno.EIO, cause, public_name(url))
        time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else wait)


def _refusal(url: str, status: int, cause: str) -> OSError:
    name = public_name(url)
    if status in (401, 403, 407):
        cause += "; the credentials are missing, wrong or expired"
        return PermissionError(errno.EACCES, cause, name)
    if status in (404, 410):
        if "*" in name:
            cause += "; HTTP has no globs, so give the URL of each file"
        return FileNotFoundError(errno.ENOENT, cause, name)
    return OSError(errno.EIO, cause, name)
