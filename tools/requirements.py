"""Prints the requirements of one of `make`'s environments, which follow from pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"

_LINTERS = {"clang-format", "import-linter", "mypy", "ruff", "types-protobuf", "types-regex"}
# Ray is not a reference, and its wheels for a new Python come months after the others'.
_LATE = {"ray"}
# `make integrations` tests these extras, some of which bring PyTorch.
_HEAVY_EXTRAS = {"chonkie", "datatrove", "llguidance", "outlines", "xgrammar"}
# The full build of each reference whose smaller build may be a release behind.
_FULL_BUILDS = {"xgboost-cpu": "xgboost"}


def lowest() -> list[str]:
    """Each declared package at its lower bound, and the tests' other packages as in `.venv`."""
    declared, for_tests = _requirements()
    bounded = {_name(each) for each in declared}
    pinned = [re.sub(r">=([\w.]+)[^;]*", r"==\1", each) for each in declared]
    return pinned + [each for each in for_tests if _name(each) not in bounded]


def latest() -> list[str]:
    """The same packages with no version, so that the installer takes the newest."""
    declared, for_tests = _requirements()
    wanted = (each for each in declared + for_tests if _name(each) not in _LATE)
    return sorted(set(map(_unpinned, wanted)))


def runtime() -> list[str]:
    """What bitmill itself needs, and pytest."""
    return [*tomllib.loads(PYPROJECT.read_text())["project"]["dependencies"], "pytest"]


def _unpinned(requirement: str) -> str:
    name = _name(requirement)
    return re.sub(r"^[^;]*", _FULL_BUILDS.get(name, name), requirement)


def _requirements() -> tuple[list[str], list[str]]:
    """What users may install to build and run bitmill, and what the tests need."""
    settings = tomllib.loads(PYPROJECT.read_text())
    project, groups = settings["project"], settings["dependency-groups"]
    optional = project["optional-dependencies"]
    extras = [each for name in optional if name not in _HEAVY_EXTRAS for each in optional[name]]
    declared = groups["build"] + project["dependencies"] + extras
    return declared, [each for each in groups["dev"] if _name(each) not in _LINTERS]


def _name(requirement: str) -> str:
    return re.match(r"[\w.-]+", requirement)[0]


if __name__ == "__main__":
    print(*{"lowest": lowest, "latest": latest, "runtime": runtime}[sys.argv[1]](), sep="\n")
