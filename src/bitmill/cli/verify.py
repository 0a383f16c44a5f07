"""`bitmill verify`: compares bitmill's ids with those of a reference library."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bitmill
from bitmill.cli.options import reading_options, source_options
from bitmill.errors import blaming

if TYPE_CHECKING:
    from bitmill.tokenizer.sources.source import Source


@click.command()
@source_options(required=True)
@reading_options
@click.option(
    "--transformers",
    "with_transformers",
    is_flag=True,
    help="Compare with transformers' AutoTokenizer, for a model's folder or hub id.",
)
def verify(
    source: str, revision: str | None, pattern: str | None, with_transformers: bool, **options: Any
) -> None:
    """Compare bitmill with the tokenizer's own library or with transformers, on your text.

    FILES are read as by `bitmill count`. Shows the first difference in each, and then both speeds
    per thread. The exit status is 1 if anything differs.
    """
    from bitmill.cli.processors.differences import Differences
    from bitmill.cli.reading.job import ReadingJob
    from bitmill.cli.references import auto_tokenizer, reference_for
    from bitmill.tokenizer.sources.finding import fetch

    job = ReadingJob(**options)
    model = fetch(source, revision)  # once, as it may be a pipe
    tokenizer = bitmill.load(model, pattern=pattern)
    with blaming(model.name):
        if with_transformers:
            reference = auto_tokenizer(_model_name(source, model), revision)
        else:
            reference = reference_for(model.with_options(pattern, None))

    job.run(job.groups(), differences := Differences(tokenizer, reference, as_json=job.as_json))
    if differences.were_found:
        sys.exit(1)


def _model_name(given: str, source: Source) -> str:
    """The folder or hub id to pass to AutoTokenizer."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for an unknown user
    if path.is_dir():
        return str(path)
    if path.exists() or not source.paths:
        raise click.UsageError("--transformers needs a model's folder or its hub id")
    return source.name.removesuffix(f"/{source.paths[0].name}")
