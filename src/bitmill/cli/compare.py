"""`bitmill compare`: compares how well tokenizers suit some texts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import bitmill
from bitmill.cli.options import Inputs, html_option, input_options, threads_option
from bitmill.cli.terminal import printable, write, write_json
from bitmill.errors import blaming

if TYPE_CHECKING:
    from bitmill.cli.usage import Usage

    _Results = list[tuple[str, dict[str, Usage]]]  # by document, and by tokenizer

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
@input_options
@html_option
@threads_option
def compare(sources: tuple[str, ...], as_html: bool, threads: int | None, **options: Any) -> None:
    """Compare how efficiently tokenizers encode your files.

    Words are separated by whitespace. A partial token holds only part of a character.
    """
    from bitmill.cli.usage import count_words, usage_of
    from bitmill.tokenizer.display import html, terminal

    job = Inputs(**options)
    if job.as_json and as_html:
        raise click.UsageError("give either --json or --html")
    tokenizers = {source: bitmill.load(source) for source in sources}
    results: _Results = []
    for name, data in job.documents(*tokenizers.values()):
        words = count_words(data)
        with blaming(name):
            usages = {key: usage_of(tok, data, words, threads) for key, tok in tokenizers.items()}
        results.append((name, usages))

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
