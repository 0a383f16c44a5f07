"""The pytest plugin of `make lowest`, for where the tests need newer packages than bitmill does."""

import sys
from types import SimpleNamespace

import pytest

# sentencepiece's own reader of its files, which only the tests use, asks protobuf to check that it
# is the newest release. protobuf 4 has no such check, and runs the reader well.
sys.modules["google.protobuf.runtime_version"] = SimpleNamespace(
    Domain=SimpleNamespace(PUBLIC=None), ValidateProtobufRuntimeVersion=lambda *_: None
)

# The beginnings of the names of tests that cannot run, by the reason.
SKIPPED = {}


def pytest_collection_modifyitems(items):
    for item in items:
        for reason, names in SKIPPED.items():
            if item.nodeid.removeprefix("tests/").startswith(names):
                item.add_marker(pytest.mark.skip(reason))
