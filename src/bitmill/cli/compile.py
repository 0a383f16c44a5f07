"""`bitmill compile`: compiles a tokenizer into an image."""

import os
from pathlib import Path

import click

import bitmill
from bitmill.cli.options import source_options
from bitmill.cli.terminal import write_json, write_lines
from bitmill.image.cache import CacheEntry


@click.command("compile")
@source_options(required=True)
@click.option(
    "-o",
    "--out",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the image to this file.  [default: write it only to the cache]",
)
@click.option("--json", "as_json", is_flag=True, help="Write the description as a JSON object.")
def compile_image(
    source: str, revision: str | None, pattern: str | None, out: Path | None, as_json: bool
) -> None:
    """Compile a tokenizer into an image that loads quickly, and describe it."""
    from bitmill.tokenizer.sources.detection import Format
    from bitmill.tokenizer.sources.finding import fetch

    found = fetch(source, revision)
    if out and out.exists() and any(map(out.samefile, found.paths)):
        raise click.UsageError("--out is one of the tokenizer's own files; choose another")
    tokenizer = bitmill.load(found, pattern=pattern)
    found = found.with_options(pattern, None)
    if out:
        tokenizer.save(out)
        if os.path.samestat(out.stat(), os.fstat(1)):
            return  # the image is the output
    elif not (found.format is Format.IMAGE or CacheEntry(found.contents()).read()):
        raise click.ClickException("the cache is off, too small or read-only; give --out")
    lines = tokenizer.describe().splitlines()
    if as_json:
        facts = {name: fact.strip() for name, _, fact in (line.partition(":") for line in lines)}
        write_json({**facts, "image": out and str(out)})
    else:
        write_lines(lines)
