"""These tests run only with `--library PATH`, the path of a shared libbitmill."""

from pathlib import Path

import pytest
from support.c_library import Library


@pytest.fixture(scope="session")
def library(request):
    return Library(Path(request.config.getoption("library")).resolve())
