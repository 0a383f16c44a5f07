"""The profiles, fixtures and hooks that all tests share."""

import os

import pytest
from hypothesis import HealthCheck, settings
from support.tallies import Comparisons, Outcomes

from bitmill import _native
from tools.downloads import UnavailableError

os.environ["BITMILL_CACHE_BYTES"] = "0"  # so that each test compiles, and none fills your cache

# `pytest --hypothesis-profile thorough` tries new inputs, and many more.
_patient = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("seeded", _patient, derandomize=True, max_examples=100)
settings.register_profile("brief", _patient, derandomize=True, max_examples=25)
settings.register_profile("thorough", _patient, derandomize=False, max_examples=3000)
settings.load_profile("seeded")


def _skip_without_download():
    try:
        return (yield)
    except UnavailableError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_without_download())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield from _skip_without_download()
    for value in getattr(item, "funcargs", {}).values():
        if isinstance(value, Comparisons | Outcomes):
            value.check()
    return result


@pytest.fixture
def comparisons(request):
    """Counts a loop's comparisons. Any that are left out add a skip to the test's own result."""
    yield (tally := Comparisons())
    if omissions := tally.omissions():
        pytest.skip(f"{request.node.nodeid} left out {omissions}")


@pytest.fixture
def outcomes():
    """Counts damaged inputs. The test fails unless some are used and some are refused."""
    return Outcomes()


@pytest.fixture(autouse=True)
def _default_environment(monkeypatch):
    monkeypatch.delenv("BITMILL_SIMD", raising=False)
    monkeypatch.delenv("BITMILL_THREADS", raising=False)


@pytest.fixture(params=_native.instruction_sets())
def instruction_set(request, monkeypatch, _default_environment):
    """Runs a test once on each instruction set of this CPU."""
    monkeypatch.setenv("BITMILL_SIMD", request.param)
    return request.param


def pytest_addoption(parser):
    parser.addoption("--driver", action="append", default=[], help="[NAME=VALUE] a driver command")
    parser.addoption("--library", help="the shared libbitmill that tests/c calls")


def pytest_generate_tests(metafunc):
    if "driver" in metafunc.fixturenames:
        metafunc.parametrize("driver", metafunc.config.getoption("driver"))


def pytest_ignore_collect(collection_path, config):
    if collection_path.match("tests/c") and not config.getoption("library"):
        return True
    return (collection_path.name == "test_driver.py" and not config.getoption("driver")) or None
