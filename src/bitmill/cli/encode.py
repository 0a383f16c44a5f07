"""`bitmill encode`: turns text into ids."""

from typing import Any

import click

import bitmill
from bitmill.cli.options import encoding_options


@click.command()
@encoding_options
def encode(
    source: str,
    revision: str | None,
    pattern: str | None,
    add_special_tokens: bool,
    parse_special_tokens: bool | None,
    **options: Any,
) -> None:
    """Encode each document, and write its ids on one line.

    FILES are read as by `bitmill count`. Each is one document, unless --field or --lines is given.
    """
    from bitmill.cli.processors.id_lines import IdLines
    from bitmill.cli.reading.encoding import TextEncoder
    from bitmill.cli.reading.job import ReadingJob

    job = ReadingJob(**options)
    tokenizer = bitmill.load(source, revision=revision, pattern=pattern)
    encoder = TextEncoder(tokenizer, add_special_tokens, parse_special_tokens)
    job.run(job.groups(tokenizer), IdLines(encoder, as_json=job.as_json))
