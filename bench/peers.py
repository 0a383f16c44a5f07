"""Installs the peers in environments of their own, since some conflict with the tests' packages."""

import subprocess
import venv
from functools import cache
from pathlib import Path

from tools.downloads import CACHE, UnavailableError

PEERS = ("fastokens", "gigatoken", "nanotoken", "splintr", "tokenizers")
_TOKENIZERS = Path(__file__).with_suffix(".txt")


@cache
def peers_python(requirements: Path = _TOKENIZERS, name: str = "peers") -> str:
    python = CACHE / name / "bin/python"
    if not python.exists():
        venv.create(CACHE / name, with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*install, "--no-compile", "-r", requirements]).returncode:
        raise UnavailableError("pip could not install the other libraries")
    return str(python)
