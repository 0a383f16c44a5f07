from pathlib import Path

import click

import bitmill
from bitmill.cli.options import tokenizer_options
from bitmill.cli.terminal import printable, write, write_json


@click.command("compile")
@tokenizer_options(required=True)
@click.option(
    "-o",
    "--out",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the image here.  [default: only into the cache]",
)
@click.option("--json", "as_json", is_flag=True, help="Describe it as a JSON object.")
def compile_image(
    source: str, revision: str | None, pattern: str | None, out: Path | None, as_json: bool
) -> None:
    """Compile a tokenizer into an image that loads at once, and describe it."""
    if out and out.exists() and Path(source).exists() and out.samefile(source):
        raise click.UsageError("--out is the tokenizer's own file; choose another")
    tokenizer = bitmill.load(source, revision=revision, pattern=pattern)
    if out:
        tokenizer.save(out)
    lines = tokenizer.describe().splitlines()
    if as_json:
        facts = {name: fact.strip() for name, _, fact in (line.partition(":") for line in lines)}
        write_json({**facts, "image": out and str(out)})
    else:
        write("".join(f"{printable(line)}\n" for line in lines).encode())
