"""`bitmill count`: counts tokens."""

from typing import Any

import click

import bitmill
from bitmill.cli.options import encoding_options


@click.command()
@encoding_options
@click.option("--sort", is_flag=True, help="List the files with the most tokens first.")
def count(
    source: str,
    revision: str | None,
    pattern: str | None,
    add_special_tokens: bool,
    parse_special_tokens: bool | None,
    sort: bool,
    **options: Any,
) -> None:
    """Count the tokens of each file, or of standard input.

    FILES may be folders, globs and URLs, and may be compressed. In a folder, files that are binary,
    hidden or ignored by git are passed over. With --field or --lines, documents are read as by
    `bitmill corpus`.

    With several files, each count is followed by the file's name, and a total comes last.
    """
    from bitmill.cli.processors.counts import Counts
    from bitmill.cli.reading.encoding import TextEncoder
    from bitmill.cli.reading.job import ReadingJob

    job = ReadingJob(**options)
    tokenizer = bitmill.load(source, revision=revision, pattern=pattern)
    groups = job.groups(tokenizer)
    several = len(job.files) > 1 or not all(group.is_one_file for group in groups)
    encoder = TextEncoder(tokenizer, add_special_tokens, parse_special_tokens)
    job.run(groups, Counts(encoder, as_json=job.as_json, with_names=several, sort=sort))
