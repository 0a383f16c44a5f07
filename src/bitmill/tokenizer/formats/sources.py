"""Finds the file that a `source` means: on disk, in tiktoken's cache, or on the hub."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from bitmill.errors import InputError
from bitmill.tokenizer.formats import downloads
from bitmill.tokenizer.formats.encodings import TIKTOKEN_ENCODINGS, Encoding
from bitmill.tokenizer.formats.files import read_file

# In a folder or a repository, the first of these that exists is the model.
MODEL_FILES = ("tokenizer.json", "tokenizer.model", "tiktoken.model")
CONFIG_FILE = "tokenizer_config.json"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".gguf")


class Source(NamedTuple):
    name: str  # for messages
    data: bytes
    config: bytes | None = None
    encoding: Encoding | None = None  # if it was asked for by name


def fetch(source: str | os.PathLike[str], revision: str | None) -> Source:
    name = os.fspath(source)
    is_path = not isinstance(source, str) or os.path.lexists(name)
    if not is_path and (repository := _repository(name)):
        return _from_hub(repository, revision)
    if revision is not None:
        raise InputError(f"{name}: revision is only for models on the hub")
    if not is_path and (name in TIKTOKEN_ENCODINGS or name.startswith("tiktoken:")):
        return _from_tiktoken(name.removeprefix("tiktoken:"))
    if not name:
        raise InputError("the tokenizer's name is empty")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user
    return _from_folder(path) if path.is_dir() else Source(name, read_file(path))


def _repository(name: str) -> str | None:
    if name in ("gpt2", "hf:gpt2"):
        return "openai-community/gpt2"
    if name.startswith("hf:"):
        return name.removeprefix("hf:")
    is_id = _HUB_ID.fullmatch(name) and not name.endswith(_FILE_SUFFIXES)
    return name if is_id and name not in TIKTOKEN_ENCODINGS else None


def _from_folder(folder: Path) -> Source:
    found = [folder / name for name in MODEL_FILES if (folder / name).is_file()][:1]
    found = found or sorted(folder.glob("*.tiktoken"))
    if not found:
        raise FileNotFoundError(f"{folder} holds no {', '.join(MODEL_FILES)} or *.tiktoken")
    if len(found) > 1:
        raise InputError(f"{folder} holds {' and '.join(p.name for p in found)}; name one of them")
    config = folder / CONFIG_FILE
    return Source(
        str(found[0]), read_file(found[0]), read_file(config) if config.is_file() else None
    )


def _from_hub(repository: str, revision: str | None) -> Source:
    for name in MODEL_FILES:
        if path := downloads.hub_file(repository, name, revision):
            config = downloads.hub_file(repository, CONFIG_FILE, revision, optional=True)
            return Source(
                f"{repository}/{name}", read_file(path), read_file(config) if config else None
            )
    raise FileNotFoundError(f"{repository} on the hub has no {' or '.join(MODEL_FILES)}")


def _from_tiktoken(name: str) -> Source:
    if name not in TIKTOKEN_ENCODINGS:
        raise InputError(
            f"tiktoken has no encoding {name!r}; it has {', '.join(TIKTOKEN_ENCODINGS)}"
        )
    encoding = TIKTOKEN_ENCODINGS[name]
    return Source(name, downloads.rank_file(encoding), encoding=encoding)
