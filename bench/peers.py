"""Installs the peers in their own environment, since tokenizers 1.0 conflicts with 0.23."""

import subprocess
import venv
from functools import cache
from pathlib import Path

from tools.downloads import CACHE, UnavailableError

PEERS = ("fastokens", "gigatoken", "nanotoken", "splintr", "tokenizers")


@cache
def peers_python() -> str:
    python = CACHE / "peers/bin/python"
    if not python.exists():
        venv.create(CACHE / "peers", with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*install, "-r", Path(__file__).with_suffix(".txt")]).returncode:
        raise UnavailableError("pip could not install the other libraries")
    return str(python)
