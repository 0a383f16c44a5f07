"""Inputs on a web server that fails, asks for a password, or changes them."""

import base64
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet
import pytest
from support.corpus import built, contents, json_lines, right_ids, some_texts, tokenizer

from bitmill import InputError, corpus, train_bpe
from bitmill.documents import web
from bitmill.documents.inputs import hiding_secrets

TEXTS = some_texts(1500)
RIGHT = right_ids(TEXTS)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.headers)
        fault = site.faults.pop(0) if site.faults else None
        if site.password and self.headers["Authorization"] != site.password:
            fault = 401
        if fault == "hang up":
            return
        if isinstance(fault, int):
            self.send_error(fault)
        elif site.moved_to:
            self.send_response(302)
            self.send_header("Location", site.moved_to)
            self.end_headers()
        else:
            self.send_file(site, fault == "cut")

    def send_file(self, site, is_cut):
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.has_ranges else 0
        size = len(site.content)
        self.send_response(206 if first else 200)
        if first:
            self.send_header("Content-Range", f"bytes {first}-{size - 1}/{size}")
        if site.tells_size:
            self.send_header("Content-Length", str(size - first))
        self.send_header("Content-Type", "text/html" if self.path == "/" else "text/plain")
        self.send_header("ETag", site.tags.pop(0) if len(site.tags) > 1 else site.tags[0])
        self.end_headers()
        self.wfile.write(site.content[first : first + 30_000 if is_cut else size])

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content, self.tags, self.faults, self.requests = json_lines(TEXTS), ["1"], [], []
        self.password = self.moved_to = None
        self.has_ranges = self.tells_size = True

    def url(self, path="a.jsonl", user=""):
        return f"http://{user}127.0.0.1:{self.server_port}/{path}"

    def handle_error(self, request, address):
        """A reader hangs up as soon as it has what it needs."""


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(web, "WAITS", (0, 0, 0))
    sites = []

    def start():
        sites.append(Site())
        threading.Thread(target=sites[-1].serve_forever, args=[0.01]).start()
        return sites[-1]

    yield start
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(serve):
    return serve()


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    "lack", [None, "has_ranges", pytest.param("tells_size", marks=pytest.mark.slow)]
)
def test_failures_that_pass(kind, lack, site, tmp_path):
    if kind == "parquet":
        table, file = pa.table({"text": TEXTS}), io.BytesIO()
        pyarrow.parquet.write_table(table, file, 300, compression="none")
        site.content = file.getvalue()
    site.faults = [503, "hang up", None, 429, None if lack else "cut", 500, None] * 50
    if lack:
        setattr(site, lack, False)
    assert built(site.url(f"a.{kind}"), tmp_path, shard_size=4000) == RIGHT


def test_a_download_goes_on_where_it_broke(site):
    site.faults = ["cut"] * 99
    with web.WebFile(site.url(), web.Version(len(site.content), "1")) as file:
        assert file.read() == site.content
    assert [each["Range"] for each in site.requests[:3]] == [None, "bytes=30000-", "bytes=60000-"]


@pytest.mark.parametrize(
    ("status", "error", "cause", "requests"),
    [
        (401, PermissionError, "401 Unauthorized; the credentials", 1),
        (403, PermissionError, "403 Forbidden", 1),
        (404, FileNotFoundError, "404 Not Found", 1),
        (503, ConnectionError, "4 attempts failed, .* 503 Service Unavailable", 4),
    ],
)
def test_failures_that_stay(status, error, cause, requests, site, tmp_path):
    site.faults, url = [status] * 99, site.url("a.jsonl?key=secret", "me:secret@")
    with pytest.raises(error, match=cause) as raised:
        built(url, tmp_path)
    assert (raised.value.filename, len(site.requests)) == (site.url(), requests)
    assert "secret" not in str(raised.value)
    with pytest.raises(error, match=cause):
        train_bpe(files=url, vocab_size=300)


@pytest.mark.parametrize(
    ("user", "sent"), [("me:secret%2F", b"me:secret/"), ("secret", b"secret:")]
)
def test_credentials_are_sent_and_not_stored(user, sent, site, tmp_path):
    site.password = "Basic " + base64.b64encode(sent).decode()
    site.content += b"broken\n"
    assert built(site.url("a?key=secret", f"{user}@"), tmp_path, on_bad_record="skip") == RIGHT
    assert not any(b"secret" in data for data in contents(tmp_path).values())


def test_credentials_do_not_follow_a_redirect(serve, tmp_path):
    first, second = serve(), serve()
    first.moved_to = second.url()
    assert built(first.url(user="me:secret@"), tmp_path) == RIGHT
    assert all(each["Authorization"] for each in first.requests)
    assert not any(each["Authorization"] for each in second.requests)


def test_urls_that_name_no_file(site, tmp_path):
    with pytest.raises(InputError, match="folder's index"):
        built(site.url(""), tmp_path)
    with pytest.raises(InputError, match="no valid host and port") as raised:
        built(site.url(user="me:secret/secret@"), tmp_path)
    assert "secret" not in str(raised.value)


def test_the_errors_of_other_libraries_keep_no_secret():
    with pytest.raises(OSError, match=r"^500 for https://host/a$"), hiding_secrets():
        raise RuntimeError("500 for https://me:secret@host/a?key=secret")


def test_another_version(site, tmp_path):
    site.tags = ["1", "1", "2"]
    with pytest.raises(InputError, match=r"a\.jsonl: the file has changed since the run began"):
        built(site.url(), tmp_path)
    assert built(site.url(), tmp_path) == RIGHT
    site.tags = ["3"]
    assert corpus.build(tokenizer(), site.url(), tmp_path).bytes_read == 0
    site.tags, site.content = ["4"], site.content.replace(b"1", b"2")
    with pytest.raises(InputError, match=r"a\.jsonl has changed"):
        built(site.url(), tmp_path)
