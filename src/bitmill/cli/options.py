"""The options and inputs that the commands share."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import click

import bitmill
from bitmill.cli.system import expanded
from bitmill.errors import blaming
from bitmill.files.byte_order import to_plain_utf8
from bitmill.files.whole_files import read_raw, read_whole, shown_name

Command = TypeVar("Command", bound=Callable[..., Any])


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def source_options(**settings: Any) -> Callable[[Any], Any]:
    settings.setdefault(
        "help", "The tokenizer: a file, a model folder, a tiktoken encoding or a hub id."
    )
    return _all_of(
        click.option("-t", "--tokenizer", "source", metavar="SOURCE", **settings),
        click.option("--revision", help="The branch, tag or commit of a model on the hub."),
        click.option(
            "--pattern",
            help="The split pattern, for a tiktoken rank file that bitmill does not recognise.",
        ),
    )


class Count(click.types.IntParamType):
    """A whole number, as in 32000, 32k, 1e8 or 2.5B."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        found = re.fullmatch(r"(\d[\d_]{0,24}(?:\.\d+)?(?:e\d\d?)?)([kmbg]?)", str(value).lower())
        number = found and Decimal(found[1]) * {"": 1, "k": 10**3, "m": 10**6}.get(found[2], 10**9)
        if not number or number != int(number):
            self.fail(f"{value!r} is not a positive whole number, such as 50000 or 50k", param, ctx)
        return int(number)


def _unescaped(context: Any, parameter: Any, text: str | None) -> str | None:
    escapes = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "0": "\0", "\\": "\\"}
    return text and re.sub(r"\\([nrtf0\\])", lambda found: escapes[found[1]], text)


threads_option = click.option(
    "--threads",
    type=click.IntRange(1),
    help="The number of threads.  [default: all available CPUs]",
)

_other_layout_options = _all_of(
    click.option("--lines", is_flag=True, help="Treat each line of plain text as a document."),
    click.option(
        "--separator",
        callback=_unescaped,
        help=r"The string that separates documents in plain text, such as '\n\n'.  "
        "[default: each file is one document]",
    ),
    click.option(
        "--input-format",
        type=click.Choice(["jsonl", "csv", "text", "parquet", "arrow"]),
        help="The format of all inputs.  [default: detected from each file's name and content]",
    ),
    click.option(
        "--quoting",
        type=click.Choice(["csv", "none"]),
        help="Whether quotes in a CSV or TSV enclose cells (csv) or are ordinary text (none).  "
        "[default: csv, but detected for a TSV]",
    ),
)

layout_options = _all_of(
    click.option(
        "--field",
        default="text",
        show_default=True,
        help="The field or column that holds each record's text, such as text or meta.body.",
    ),
    _other_layout_options,
)

bad_record_option = click.option(
    "--on-bad-record",
    type=click.Choice(["fail", "skip"]),
    default="fail",
    show_default=True,
    help="Stop at a bad record, or skip it and list it on standard error.",
)

_text_and_json_options = _all_of(
    click.option(
        "--text", "texts", multiple=True, help="Read this text instead of a file. Can be repeated."
    ),
    click.option("--json", "as_json", is_flag=True, help="Write a JSON object for each result."),
)

input_options = _all_of(
    click.argument("files", nargs=-1, type=click.Path(dir_okay=False, allow_dash=True)),
    _text_and_json_options,
)

reading_options = _all_of(
    click.argument("files", nargs=-1, type=click.Path(allow_dash=True)),
    _text_and_json_options,
    click.option(
        "--field",
        help="Read records, and take their text from this field or column, such as text or "
        "meta.body.  [default: each file is one document]",
    ),
    _other_layout_options,
    bad_record_option,
    click.option(
        "--exclude",
        metavar="PATTERN",
        multiple=True,
        help="Leave out what matches this pattern, written as in .gitignore. Can be repeated.",
    ),
    click.option("--hidden", is_flag=True, help="Also read a folder's hidden files."),
    click.option(
        "--no-ignore",
        is_flag=True,
        help="Also read the files of a folder that git ignores.",
    ),
    threads_option,
)

default_source_options = source_options(default="openai-community/gpt2", show_default=True)

common_options = _all_of(default_source_options, input_options)

html_option = click.option(
    "--html", "as_html", is_flag=True, help="Write a self-contained HTML page."
)

special_token_options = _all_of(
    click.option(
        "--add-special-tokens/--no-add-special-tokens",
        default=True,
        help="Apply the tokenizer's template, such as a leading BOS.  [default: apply]",
    ),
    click.option(
        "--parse-special-tokens/--no-parse-special-tokens",
        default=None,
        help="Turn special tokens in the text into their ids.  "
        "[default: as the tokenizer's own library does]",
    ),
)

encoding_options = _all_of(default_source_options, reading_options, special_token_options)


class Document(NamedTuple):
    name: str
    data: bytes  # meant to be UTF-8, but not yet validated


@dataclass
class Inputs:
    files: tuple[str, ...]
    texts: tuple[str, ...]
    as_json: bool

    def __post_init__(self) -> None:
        if self.files and self.texts:
            raise click.UsageError("give either files or --text, not both")
        if sys.stdin is None and not self.texts and "-" in (self.files or ["-"]):
            raise click.UsageError("standard input is closed; give files or --text")

    def documents(self, *tokenizers: bitmill.Tokenizer) -> Iterator[Document]:
        """Yield each input. It is decompressed, unless all of `tokenizers` take any bytes."""
        read = read_raw if tokenizers and all(map(takes_any_bytes, tokenizers)) else read_whole
        for text in self.texts:
            yield Document("--text", os.fsencode(text))
        for path in expanded(self.files or ([] if self.texts else ["-"])):
            name, data = shown_name(path), read(path)
            with blaming(name):
                data = to_plain_utf8(data)
            yield Document(name, data)


def takes_any_bytes(tokenizer: bitmill.Tokenizer) -> bool:
    from bitmill.tokenizer.tokenizer import core_of

    return bool(core_of(tokenizer).compiled.tables["takes_any_bytes"].item())


@dataclass
class Common(Inputs):
    source: str
    revision: str | None
    pattern: str | None

    def tokenizer(self) -> bitmill.Tokenizer:
        return bitmill.load(self.source, revision=self.revision, pattern=self.pattern)
