"""A stand-in for the hub on the loopback interface. It has one repository, and fails on demand."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "maker/model"
LISTING = "the listing"  # as a key of `failures`, the request for the list of files
HANG, CUT = "hang", "cut"  # as a failure: never answer, or end the file early


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.branches = {}, {}
        self.failures = {}  # from a file's name to a status, or to a list of those that come first
        self.is_mirror = False  # then a 404 does not say what it is that does not exist
        self.requests = []
        self.after_listing = lambda: None
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def push(self, files, branch="main"):
        """Each file is bytes, or a value to be written as JSON. Returns the new commit."""
        commit = f"{len(self.commits) + 1:040x}"
        self.commits[commit] = {
            name: data if isinstance(data, bytes) else json.dumps(data).encode()
            for name, data in files.items()
        }
        self.branches[branch] = commit
        return commit


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        if f"/{REPOSITORY}/" not in f"{path}/":
            return self.refuse("RepoNotFound")
        rest = path.partition(REPOSITORY)[2].lstrip("/")
        kind, revision, name = [*map(unquote, rest.split("/", 2)), "", ""][:3]
        commit = hub.branches.get(revision or "main", revision)
        if commit not in hub.commits:
            return self.refuse("RevisionNotFound")
        files = hub.commits[commit]

        failure = hub.failures.get(name if kind == "resolve" else LISTING)
        if isinstance(failure, list):
            failure = failure.pop(0) if failure else None
        if failure == HANG:
            return hub.closing.wait()
        if isinstance(failure, int):
            return self.answer(failure)
        if isinstance(failure, bytes):
            return self.answer(200, failure)
        if failure == "GatedRepo":
            return self.answer(403, headers={"X-Error-Code": failure})

        if kind == "tree":
            below = [file for file in files if file.startswith(name)]
            entries = [{"type": "file", "path": file, "size": 1, "oid": commit} for file in below]
            return self.answer(200, json.dumps(entries).encode())
        if kind != "resolve":
            info = {"id": REPOSITORY, "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            hub.after_listing()
            return self.answer(200, json.dumps(info).encode())
        if name not in files:
            return self.refuse("EntryNotFound", {"X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(files[name]).hexdigest()}"'}
        return self.answer(200, files[name], headers, is_cut=failure == CUT)

    def refuse(self, code, headers=None):
        explained = {"X-Error-Code": code, **(headers or {})}
        self.answer(404, headers=None if self.server.is_mirror else explained)

    def answer(self, status, body=b"", headers=None, is_cut=False):
        self.send_response(status)
        for key, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET" and not is_cut:
            self.wfile.write(body)
