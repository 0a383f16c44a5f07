"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from bitmill.errors import UnsupportedError


class MissingExtraError(UnsupportedError, ImportError):
    """An optional package is not installed, or cannot be imported."""


def need(module: str, extra: str) -> Any:
    """Import a module, or raise an error that names the extra that installs it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        is_absent = (error.name or "").partition(".")[0] == package
        state = "is not installed" if is_absent else f"cannot be imported ({error})"
        raise MissingExtraError(
            f"this needs {package}, which {state}; run `pip install 'bitmill[{extra}]'`"
        ) from None
