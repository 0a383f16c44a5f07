"""`bitmill compare`: compares how well tokenizers suit some texts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import bitmill
from bitmill.cli.options import html_option, reading_options
from bitmill.cli.terminal import printable, write, write_json

if TYPE_CHECKING:
    from bitmill.cli.processors.usage import Usage

    _Results = list[tuple[str, dict[str, Usage]]]  # by argument, and by tokenizer

_COLUMNS = {
    "bytes_per_token": ("bytes/token", ".2f"),
    "tokens_per_word": ("tokens/word", ".2f"),
    "unknown_share": ("unknown", ".2%"),
    "byte_fallback_share": ("byte fallback", ".2%"),
    "partial_share": ("partial", ".2%"),
}
_ALIGNMENTS = "<<>" + ">" * len(_COLUMNS)


@click.command()
@click.option(
    "-t",
    "--tokenizer",
    "sources",
    metavar="SOURCE",
    multiple=True,
    required=True,
    help="A tokenizer: a file, a model folder, a tiktoken encoding or a hub id. Can be repeated.",
)
@reading_options
@html_option
def compare(sources: tuple[str, ...], as_html: bool, **options: Any) -> None:
    """Compare how efficiently tokenizers encode your files.

    FILES are read as by `bitmill count`, and those of a folder or a glob are added up.
    Words are separated by whitespace. A partial token holds only part of a character.
    """
    from bitmill.cli.processors.usage import Usages
    from bitmill.cli.reading.job import ReadingJob
    from bitmill.tokenizer.display import html, terminal

    job = ReadingJob(**options)
    if job.as_json and as_html:
        raise click.UsageError("give either --json or --html")
    tokenizers = {source: bitmill.load(source) for source in sources}
    groups = job.groups(*tokenizers.values())
    job.run(groups, processor := Usages(tokenizers, groups))
    results = processor.results

    if job.as_json:
        for name, usages in results:
            for source, usage in usages.items():
                write_json(
                    {"source": name, "tokenizer": source, **usage._asdict(), **usage.ratios()}
                )
    elif as_html:
        body = [*html.table(_rows(results), _ALIGNMENTS), *_chart(results)]
        write(html.page("Tokenizers compared", body).encode())
    else:
        write("".join(f"{line}\n" for line in terminal.table(_rows(results), _ALIGNMENTS)).encode())


def _rows(results: _Results) -> list[list[str]]:
    rows = [["file", "tokenizer", "tokens", *(title for title, _ in _COLUMNS.values())]]
    for name, usages in results:
        for source, usage in usages.items():
            ratios = usage.ratios().items()
            cells = ("-" if x is None else format(x, _COLUMNS[key][1]) for key, x in ratios)
            rows.append([printable(name), printable(source), f"{usage.tokens:,}", *cells])
    return rows


def _chart(results: _Results) -> Iterator[str]:
    from bitmill.tokenizer.display import html

    groups = [
        (
            name,
            [(source, usage.ratios()["bytes_per_token"] or 0) for source, usage in usages.items()],
        )
        for name, usages in results
    ]
    largest = max(value for _, values in groups for _, value in values)
    yield html.element("h1", "Bytes per token")
    yield html.element("p", "A longer bar means fewer tokens, but unknown tokens lose their text.")
    for name, values in groups:
        yield html.element("h2", name)
        yield from html.bars(values, largest)
