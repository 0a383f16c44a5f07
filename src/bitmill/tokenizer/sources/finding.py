"""Resolves a `source` argument to a model on disk, in tiktoken's cache, on the hub or in memory."""

import os
import re
from pathlib import Path

from bitmill.errors import FormatError, InputError, blaming, option
from bitmill.files.model_files import read_rest, refuse_pointer
from bitmill.image.file import map_file
from bitmill.tokenizer.sources.detection import Format, binary_format, detect
from bitmill.tokenizer.sources.source import (
    COMPANIONS,
    MAX_FILE_BYTES,
    MERGES,
    MODEL_FILES,
    MORE_TEMPLATES,
    Source,
    is_named_template,
)

# A folder with none of MODEL_FILES is searched with each of these in turn, for a single match.
MODEL_PATTERNS = (
    "*.tiktoken",
    "*.model",
    "*.model.v*",
    "rwkv_vocab*.txt",
    "*.gguf",
    "*.bitmill",
    "*vocab.json",
    "encoder.json",
)

_HUB_ID = r"(\w[\w.-]*/)?\w[\w.-]*"
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".gguf", ".bitmill")
_PARTNERS = {"vocab.json": MERGES, "encoder.json": "vocab.bpe"}


def fetch(source: object, revision: str | None) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        if not isinstance(source, str) or os.path.lexists(name):
            return _local(_from_path(name), revision)
        return _from_name(name, revision)
    from bitmill.tokenizer.sources.live import from_object

    return _local(from_object(source), revision)


def _local(source: Source, revision: str | None) -> Source:
    if revision is not None:
        raise InputError(f"{source.name}: " + option("revision") + " is only for models on the hub")
    return source


def _from_name(name: str, revision: str | None) -> Source:
    from bitmill.tokenizer.sources import downloads
    from bitmill.tokenizer.sources.encodings import TIKTOKEN_ENCODINGS
    from bitmill.tokenizer.sources.openai_models import encodings_meant_by

    if name in ("gpt2", "hf:gpt2"):
        return _from_hub("openai-community/gpt2", revision)
    if name.startswith("hf:"):
        return _from_hub(name.removeprefix("hf:"), revision)
    if name in TIKTOKEN_ENCODINGS or name.startswith("tiktoken:"):
        name = name.removeprefix("tiktoken:")
        if (encoding := TIKTOKEN_ENCODINGS.get(name)) is None:
            known = ", ".join(TIKTOKEN_ENCODINGS)
            raise InputError(f"tiktoken has no encoding {name!r}; it has {known}")
        _local(Source(name, Format.RANK_FILE, b""), revision)
        data, special_tokens = downloads.rank_file(encoding), encoding.special_tokens()
        return Source(name, Format.RANK_FILE, data, {}, encoding.pattern, special_tokens)
    if re.fullmatch(_HUB_ID, name) and not name.endswith(_FILE_SUFFIXES):
        try:
            return _from_hub(name, revision)
        except FileNotFoundError:
            if meant := encodings_meant_by(name):
                raise FileNotFoundError(
                    f"{name}: there is no such file or model; "
                    f"did you mean tiktoken's encoding {' or '.join(meant)}?"
                ) from None
            raise
    if not name:
        raise InputError("the tokenizer's name is empty")
    return _local(_from_path(name), revision)


def _from_path(name: str) -> Source:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user
    is_folder = path.is_dir()
    if is_folder:
        path = _model_in(path)
    return _read(str(path) if is_folder else name, path, with_config=is_folder)


def _model_in(folder: Path) -> Path:
    for name in MODEL_FILES:
        if _has_file(folder / name):
            return folder / name
    for pattern in MODEL_PATTERNS:
        # Skip hidden files, and every part of a split GGUF but the first, which has the tokenizer.
        other = r"\..*|.*-(?!00001)\d{5}-of-\d{5}\.gguf"
        found = sorted(p for p in folder.glob(pattern) if not re.fullmatch(other, p.name))
        if len(found) > 1:
            raise InputError(
                f"{folder} holds {' and '.join(p.name for p in found)}; name one of them"
            )
        if found:
            return found[0]
    raise FileNotFoundError(f"{folder} holds no {', '.join(MODEL_FILES + MODEL_PATTERNS)}")


def _from_hub(repository: str, revision: str | None) -> Source:
    from bitmill.tokenizer.sources.hub import fetch_model

    path = fetch_model(repository, revision)
    return _read(f"{repository}/{path.name}", path, with_config=True)


def _read(name: str, path: Path, *, with_config: bool) -> Source:
    """Read a model and its companions. A bare vocabulary's config is always read."""
    with blaming(name), path.open("rb") as file:
        head = file.read(4)
        if (found := binary_format(head)) and path.is_file():
            data = map_file(file)
        else:
            found, data = detect(read_rest(file, MAX_FILE_BYTES, head))
        if found is Format.GGUF:
            from bitmill.tokenizer.sources.gguf_header import header_of

            data = header_of(data)

    paths: dict[str, Path] = {}
    if found is Format.MERGES:
        paths[MERGES] = path
        path = _partner(name, path, {merges: vocab for vocab, merges in _PARTNERS.items()})
        with blaming(str(path)):
            found, data = detect(_whole(path))
    elif found is Format.VOCAB_JSON:
        paths[MERGES] = _partner(name, path, _PARTNERS)
    is_bare = found in (Format.VOCAB_JSON, Format.VOCAB_TXT)
    if is_bare or (with_config and found is not Format.IMAGE):
        paths |= _companions_in(path.parent)
    companions = {other: _companion(file) for other, file in paths.items()}
    return Source(name, found, data, companions, paths=(path, *paths.values()))


def _companions_in(folder: Path) -> dict[str, Path]:
    names = list(COMPANIONS)
    if (folder / MORE_TEMPLATES).is_dir():
        listed = (f"{MORE_TEMPLATES}/{file.name}" for file in (folder / MORE_TEMPLATES).iterdir())
        names += sorted(filter(is_named_template, listed))
    return {name: folder / name for name in names if _has_file(folder / name)}


def _has_file(path: Path) -> bool:
    """Whether a file exists. A dangling link, as in a copy of the hub's cache, is an error."""
    if path.is_symlink() and not path.exists():
        raise FileNotFoundError(
            f"{path} is a link to {path.readlink()}, which is missing; "
            "download the file again, or copy its folder with `cp -RL`"
        )
    return path.is_file()


def _companion(path: Path) -> bytes:
    data = _whole(path)
    with blaming(str(path)):
        refuse_pointer(data)
    return data


def _partner(name: str, path: Path, partners: dict[str, str]) -> Path:
    """Find a vocabulary's merges file, or the reverse. The two names may share a prefix."""
    for ours, theirs in partners.items():
        prefix = path.name.removesuffix(ours) if path.name.endswith(ours) else ""
        if _has_file(found := path.with_name(prefix + theirs)):
            return found
    ours, theirs = next(iter(partners.items()))
    raise FormatError(f"{name}: this looks like a {ours}, which needs its {theirs} beside it")


def _whole(path: Path) -> bytes:
    with blaming(str(path)), path.open("rb") as file:
        return read_rest(file, MAX_FILE_BYTES)
