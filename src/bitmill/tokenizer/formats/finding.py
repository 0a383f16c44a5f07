"""Finds what a `source` means: on disk, in tiktoken's cache, on the hub, or in memory."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from bitmill.errors import FormatError, InputError, blaming
from bitmill.image_file import map_file
from bitmill.reading import read_rest, refuse_pointer
from bitmill.tokenizer.formats.detection import Format, binary_format, detect
from bitmill.tokenizer.formats.source import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    CONFIG,
    MAX_FILE_BYTES,
    MERGES,
    MODEL_CONFIG,
    MORE_TEMPLATES,
    SPECIAL_TOKENS_MAP,
    Source,
)

# In a folder or a repository, the first of these that exists is the model.
MODEL_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "tiktoken.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "vocab.json",
    "vocab.txt",
    "rwkv_vocab_v20230424.txt",
)
# And after them in a folder, the only file that matches the first of these to match any.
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

# Gives the path of a file that lies beside the model, if there is one.
_Beside = Callable[[str], Path | None]


def fetch(source: object, revision: str | None) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        if not isinstance(source, str) or os.path.lexists(name):
            return _local(_from_path(name), revision)
        return _from_name(name, revision)
    from bitmill.tokenizer.formats.live import from_object

    return _local(from_object(source), revision)


def _local(source: Source, revision: str | None) -> Source:
    if revision is not None:
        raise InputError(f"{source.name}: revision is only for models on the hub")
    return source


def _from_name(name: str, revision: str | None) -> Source:
    from bitmill.tokenizer.formats import downloads
    from bitmill.tokenizer.formats.encodings import TIKTOKEN_ENCODINGS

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
        return _from_hub(name, revision)
    if not name:
        raise InputError("the tokenizer's name is empty")
    return _local(_from_path(name), revision)


def _from_path(name: str) -> Source:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user
    is_folder = path.is_dir()
    if is_folder:
        path = _model_in(path)

    def beside(other: str) -> Path | None:
        return path.with_name(other) if path.with_name(other).is_file() else None

    return _read(str(path) if is_folder else name, path, beside, with_config=is_folder)


def _model_in(folder: Path) -> Path:
    for name in MODEL_FILES:
        if (folder / name).is_file():
            return folder / name
    for pattern in MODEL_PATTERNS:
        # Hidden files are no models, and of a GGUF in several parts the first has the tokenizer.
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
    from bitmill.tokenizer.formats.downloads import hub_file, hub_model

    name, path = hub_model(repository, MODEL_FILES, revision)
    return _read(
        f"{repository}/{name}",
        path,
        lambda other: hub_file(repository, other, revision),
        with_config=True,
    )


def _read(name: str, path: Path, beside: _Beside, *, with_config: bool) -> Source:
    """A bare vocabulary says too little by itself, so its config always counts."""
    with blaming(name), path.open("rb") as file:
        head = file.read(4)
        if (found := binary_format(head)) and path.is_file():
            data = map_file(file)
        else:
            found, data = detect(read_rest(file, MAX_FILE_BYTES, head))
        if found is Format.GGUF:
            from bitmill.tokenizer.formats.gguf.header import header_of

            data = header_of(data)

    paths: dict[str, Path | None] = {}
    if found is Format.MERGES:
        paths[MERGES] = path
        path = _partner(name, path, beside, {merges: vocab for vocab, merges in _PARTNERS.items()})
        with blaming(str(path)):
            found, data = detect(_whole(path))
    elif found is Format.VOCAB_JSON:
        paths[MERGES] = _partner(name, path, beside, _PARTNERS)
    is_bare = found in (Format.VOCAB_JSON, Format.VOCAB_TXT)
    if is_bare or (with_config and found is not Format.IMAGE):
        others = (CONFIG, SPECIAL_TOKENS_MAP, CHAT_TEMPLATE, ADDED_TOKENS, MODEL_CONFIG)
        paths |= {other: beside(other) for other in others}
        templates = sorted((path.parent / MORE_TEMPLATES).glob("*.jinja"))
        paths |= {f"{MORE_TEMPLATES}/{file.name}": file for file in templates if file.is_file()}
    companions = {other: _companion(file) for other, file in paths.items() if file}
    return Source(name, found, data, companions, paths=(path, *filter(None, paths.values())))


def _companion(path: Path) -> bytes:
    data = _whole(path)
    with blaming(str(path)):
        refuse_pointer(data)
    return data


def _partner(name: str, path: Path, beside: _Beside, partners: dict[str, str]) -> Path:
    """The other one of a vocabulary and its merges. Both names may have a prefix."""
    for ours, theirs in partners.items():
        prefix = path.name.removesuffix(ours) if path.name.endswith(ours) else ""
        if found := beside(prefix + theirs):
            return found
    ours, theirs = next(iter(partners.items()))
    raise FormatError(f"{name}: this looks like a {ours}, which needs its {theirs} beside it")


def _whole(path: Path) -> bytes:
    with blaming(str(path)), path.open("rb") as file:
        return read_rest(file, MAX_FILE_BYTES)
