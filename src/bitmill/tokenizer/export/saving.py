"""Puts a tokenizer's files in place: a tokenizer.json, a folder, or a rank file."""

import json
import os
from pathlib import Path

import msgspec

from bitmill.errors import InputError
from bitmill.files.atomic import write_atomically
from bitmill.files.byte_order import to_plain_utf8
from bitmill.files.paths import slashed
from bitmill.files.together import write_together
from bitmill.tokenizer.export.folder import companions
from bitmill.tokenizer.export.rank_file import rank_lines
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.rank_file import Ranks
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import Source


class _Options(msgspec.Struct):
    pattern: str
    special_tokens: dict[str, int]


def names_folder(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_dir() or slashed(path).endswith("/")


def file_of(path: str | os.PathLike[str]) -> Path:
    return Path(path, "tokenizer.json") if names_folder(path) else Path(path)


def save_json(lexicon: Lexicon, path: str | os.PathLike[str], *, updates: bool) -> None:
    content = tokenizer_json(lexicon)
    if names_folder(path):
        write_together({file_of(path): content, **companions(lexicon, Path(path), updates=updates)})
    elif updates:
        raise InputError(f"update_config is for a folder, and {path} names a file")
    else:
        write_atomically(Path(path), [content])


def options_file(rank_file: Path) -> Path:
    return rank_file.with_name(f"{rank_file.name}.json")


def with_saved_options(source: Source) -> Source:
    """Give a rank file the pattern and the special tokens that `save_ranks` put beside it."""
    is_rank_file = source.format is Format.RANK_FILE and source.paths
    if not is_rank_file or not (file := options_file(source.paths[0])).is_file():
        return source
    options = decode_json(to_plain_utf8(file.read_bytes()), _Options, str(file))
    source = source.with_options(options.pattern, options.special_tokens)
    return source._replace(paths=(*source.paths, file))


def save_ranks(file: Ranks, path: Path) -> None:
    """Write a rank file, and beside it the options of `bitmill.load` that it cannot hold."""
    options = {"pattern": file.pattern, "special_tokens": file.special_tokens}
    beside = json.dumps(options, indent=2).encode() + b"\n"
    write_together({path: rank_lines(file.ranks), options_file(path): beside})
