"""`bitmill decode`: turns ids back into text."""

import sys
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from bitmill.cli.options import Common, common_options
from bitmill.cli.terminal import write, write_json, write_text
from bitmill.errors import InputError, blaming


class _Record(msgspec.Struct):
    ids: list[int]


@click.command()
@common_options
@click.option("--skip-special-tokens", is_flag=True, help="Leave special tokens out.")
@click.option("--skip-unknown-ids", is_flag=True, help="Leave out ids that the vocabulary lacks.")
def decode(skip_special_tokens: bool, skip_unknown_ids: bool, **options: Any) -> None:
    """Write the text of each line of ids.

    Ids are separated by spaces or commas; a line may also be a JSON list, or the output of
    `encode --json`. A newline is written between documents but not after the last, so that
    encoding and decoding one file adds nothing to it.
    """
    job = Common(**options)
    tokenizer = job.tokenizer()
    text = None
    for place, line in _lines(job):
        if text is not None and not job.as_json:
            write(b"\n")
        with blaming(place):
            text = tokenizer.decode(
                _parse(line),
                skip_special_tokens=skip_special_tokens,
                unknown_ids="skip" if skip_unknown_ids else "error",
            )
        if job.as_json:
            write_json({"text": text})
        else:
            write_text(text.encode())
    if text and not text.endswith("\n") and not job.as_json and sys.stdout.isatty():
        write(b"\n")  # so that the shell's prompt starts on a new line


def _lines(job: Common) -> Iterator[tuple[str, bytes]]:
    for name, data in job.documents():
        for number, line in enumerate(data.splitlines(), 1):
            yield f"{name}, line {number}", line.strip()


def _parse(line: bytes) -> list[int]:
    if line.startswith((b"[", b"{")):
        try:
            found = msgspec.json.decode(line, type=list[int] | _Record)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"this is not a JSON list of ids on one line: {error}") from None
        return found.ids if isinstance(found, _Record) else list(found)
    fields = line.replace(b",", b" ").split()
    for field in fields:
        if not field.removeprefix(b"-").isdigit() or len(field) > 30:
            shown = field[:30].decode(errors="replace")
            raise InputError(f"{shown!r} is not an id; decode reads numbers, as encode writes them")
    return list(map(int, fields))
