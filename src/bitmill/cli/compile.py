"""`bitmill compile`: compiles a tokenizer or a forest into an image, or refreshes an image."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

import bitmill
from bitmill.cli.options import source_options
from bitmill.cli.terminal import write_json, write_lines
from bitmill.image.cache import CacheEntry
from bitmill.image.file import MAGIC

if TYPE_CHECKING:
    from bitmill.forest import Forest


@click.command("compile")
@click.argument("model", metavar="SOURCE", required=False)
@source_options(help="The same as SOURCE, for a tokenizer.")
@click.option(
    "-o",
    "--out",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the image to this file.  [default: write a tokenizer's only to the cache]",
)
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="A column that was categorical in training, for a LightGBM model that does not record "
    "which ones were. Repeat it for each such column.",
)
@click.option(
    "--max-rank-table-bytes",
    type=click.IntRange(0),
    default=256 * 2**20,
    show_default=True,
    help="Refuse a forest whose rank tables need more memory than this.",
)
@click.option("--json", "as_json", is_flag=True, help="Write the description as a JSON object.")
def compile_image(
    model: str | None,
    source: str | None,
    revision: str | None,
    pattern: str | None,
    out: Path | None,
    categorical: tuple[str, ...],
    max_rank_table_bytes: int,
    as_json: bool,
) -> None:
    """Compile SOURCE into an image that loads quickly, and describe it.

    SOURCE is a tokenizer, the file of a tree ensemble, or an image. An image gets this release's
    tables, and may be its own --out.
    """
    name = source if model is None else model
    if name is None or None not in (model, source):
        raise click.UsageError("give one SOURCE: a tokenizer, a forest's file or an image")
    compiled: Forest | bitmill.Tokenizer
    if source is None and (path := _forest_file(name)):
        _refuse_options(["revision", "pattern"], f"{name} is a forest")
        compiled = _forest(path, out, categorical, max_rank_table_bytes)
    else:
        _refuse_options(["categorical", "max_rank_table_bytes"], f"{name} is not a forest's file")
        compiled = _tokenizer(name, out, revision, pattern)
    if out:
        compiled.save(out)
        if os.path.samestat(out.stat(), os.fstat(1)):
            return  # the image is the output
    lines = compiled.describe().splitlines()
    if as_json:
        facts = {key: fact.strip() for key, _, fact in (line.partition(":") for line in lines)}
        write_json({**facts, "image": out and str(out)})
    else:
        write_lines(lines)


def _forest_file(name: str) -> Path | None:
    from bitmill.forest.loading import is_forest_file

    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser can raise
    return path if os.path.isfile(path) and is_forest_file(path) else None  # noqa: PTH113


def _refuse_options(names: Iterable[str], cause: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} does not apply, since {cause}")


def _forest(path: Path, out: Path | None, categorical: tuple[str, ...], limit: int) -> Forest:
    from bitmill import forest
    from bitmill.cli.score_labels import with_label_columns
    from bitmill.forest.compiler import compile_spec

    if not out:
        raise click.UsageError("forests are not cached; give --out")
    with path.open("rb") as file:
        if out.exists() and out.samefile(path) and file.read(len(MAGIC)) != MAGIC:
            raise click.UsageError("--out is the model's own file; choose another")
    model = forest.load(path, max_rank_table_bytes=limit)
    if not categorical:
        return model
    return forest.Forest(compile_spec(with_label_columns(model, categorical)._compiled.spec, limit))


def _tokenizer(
    name: str, out: Path | None, revision: str | None, pattern: str | None
) -> bitmill.Tokenizer:
    from bitmill.tokenizer.sources.detection import Format
    from bitmill.tokenizer.sources.finding import fetch

    found = fetch(name, revision)
    is_image = found.format is Format.IMAGE
    if out and not is_image and out.exists() and any(map(out.samefile, found.paths)):
        raise click.UsageError("--out is one of the tokenizer's own files; choose another")
    tokenizer = bitmill.load(found, pattern=pattern)
    if not (out or is_image or CacheEntry(found.with_options(pattern, None).contents()).read()):
        raise click.ClickException("the cache is off, too small or read-only; give --out")
    return tokenizer
