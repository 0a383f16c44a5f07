"""`bitmill show`: displays a text divided into its tokens."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from bitmill.cli.options import Common, common_options, html_option, special_token_options
from bitmill.cli.system import shows_colours
from bitmill.cli.terminal import counted, printable, write, write_json
from bitmill.errors import blaming

if TYPE_CHECKING:
    from bitmill import Encoding, Tokenizer


class _Shown(NamedTuple):
    tok: Tokenizer
    name: str
    data: bytes
    encoding: Encoding

    def rows(self, with_bytes: bool) -> list[list[str]]:
        from bitmill.tokenizer.display.spans import spelled

        rows = [["id", "token", "bytes"]]
        for number in self.encoding.ids.tolist():
            data = self.tok.token_bytes(number) or b""
            rows.append([str(number), f'"{spelled(data)}"', data.hex(" ")])
        return rows if with_bytes else [row[:2] for row in rows]

    def counts(self) -> str:
        characters = len(self.data.decode(errors="replace"))
        sizes = {"token": len(self.encoding), "character": characters, "byte": len(self.data)}
        return ", ".join(counted(size, noun) for noun, size in sizes.items())

    def as_json(self) -> dict[str, object]:
        ids = self.encoding.ids.tolist()
        tokens = [self.tok.token_bytes(number) or b"" for number in ids]
        return {
            "source": self.name,
            "ids": ids,
            "tokens": [token.decode(errors="backslashreplace") for token in tokens],
            "bytes": [token.hex() for token in tokens],
            "offsets": self.encoding.offsets.tolist(),
        }


class _Details(NamedTuple):
    """What to show in addition to the text."""

    ids: bool
    bytes: bool
    counts: bool
    names: bool


@click.command()
@common_options
@special_token_options
@click.option("--ids", is_flag=True, help="List each token with its id.")
@click.option("--bytes", "with_bytes", is_flag=True, help="List each token with its id and bytes.")
@click.option("--counts", is_flag=True, help="Count the tokens, characters and bytes.")
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="When to use colours. Without them, a line under the text shows the tokens.  "
    "[default: auto, which uses them on a terminal]",
)
@html_option
def show(
    add_special_tokens: bool,
    parse_special_tokens: bool | None,
    ids: bool,
    with_bytes: bool,
    counts: bool,
    color: str,
    as_html: bool,
    **options: Any,
) -> None:
    """Show a text with its tokens in alternating colours."""
    job = Common(**options)
    if job.as_json + as_html + (color != "auto") > 1:
        raise click.UsageError("give only one of --json, --html and --color")
    if job.as_json and (ids or with_bytes or counts):
        raise click.UsageError("--json has everything, so it takes no --ids, --bytes or --counts")
    tok, details = job.tokenizer(), _Details(ids, with_bytes, counts, len(job.files) > 1)

    def documents() -> Iterator[_Shown]:
        for name, data in job.documents(tok):
            with blaming(name):
                encoding = tok.encode_with_offsets(
                    data,
                    add_special_tokens=add_special_tokens,
                    parse_special_tokens=parse_special_tokens,
                )
            yield _Shown(tok, name, data, encoding)

    if as_html:
        from bitmill.tokenizer.display import html

        body = [part for shown in documents() for part in _as_html(shown, details)]
        write(html.page(f"Tokens of {job.source}", body).encode())
        return
    for shown in documents():
        if job.as_json:
            write_json(shown.as_json())
        else:
            write("".join(_as_text(shown, details, _has_colour(color))).encode())


def _has_colour(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return shows_colours() or bool(os.environ.get("FORCE_COLOR"))


def _as_text(shown: _Shown, details: _Details, in_colour: bool) -> Iterator[str]:
    from bitmill.tokenizer.display import terminal

    spans = list(shown.encoding._spans())
    if details.names:
        yield f"==> {printable(shown.name)} <==\n"
    if in_colour:
        yield "".join(terminal.coloured(spans)).removesuffix("\n") + "\n"
    else:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000
        yield from terminal.ruled(spans, max(width, 10))
    lines = list(terminal.legend(spans, in_colour=in_colour))
    if details.ids or details.bytes:
        lines += terminal.table(shown.rows(details.bytes), "><<" if details.bytes else "><")
    if details.counts:
        lines.append(shown.counts())
    yield from (f"{line}\n" for line in lines)


def _as_html(shown: _Shown, details: _Details) -> Iterator[str]:
    from bitmill.tokenizer.display import html

    if details.names:
        yield html.element("h2", shown.name)
    yield html.tokens(shown.encoding._spans())
    if details.counts:
        yield html.element("p", shown.counts())
    if details.ids or details.bytes:
        yield from html.table(shown.rows(details.bytes), "><<" if details.bytes else "><")
