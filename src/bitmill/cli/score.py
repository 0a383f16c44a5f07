"""`bitmill score`: scores the rows of a file with a tree ensemble."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from bitmill.cli.notes import note
from bitmill.cli.options import threads_option
from bitmill.cli.terminal import counted, write
from bitmill.errors import blaming
from bitmill.files.whole_files import shown_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bitmill.forest import Forest
    from bitmill.forest.table_files.blocks import Block


def _iterations(context: click.Context, option: click.Parameter, value: Any) -> Any:
    if value is None or value == "best":
        return value
    try:
        return click.IntRange(1).convert(value, option, context)
    except click.BadParameter:
        raise click.BadParameter(f'{value!r} is neither a positive integer nor "best"') from None


@click.command()
@click.argument("model", type=click.Path(dir_okay=False))
@click.argument("data", type=click.Path(dir_okay=False, allow_dash=True))
@click.option(
    "--group-by",
    metavar="COLUMN",
    help="Score consecutive rows that have the same value in this column as a group.",
)
@click.option(
    "--raw", is_flag=True, help="Write raw scores, without applying the model's link function."
)
@click.option(
    "--iterations",
    metavar="N|best",
    callback=_iterations,
    help="Use only the first N boosting rounds, or those up to the model's best iteration.",
)
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="A column that was categorical in training, for a LightGBM model that does not record "
    "which ones were. Repeat it for each such column.",
)
@threads_option
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal separator of a CSV.  [default: detected from its numbers]",
)
@click.option(
    "--max-rank-table-bytes",
    type=click.IntRange(0),
    default=256 * 2**20,
    show_default=True,
    help="Refuse a model whose rank tables need more memory than this.",
)
@click.option("--json", "as_json", is_flag=True, help="Write a JSON object for each row.")
def score(
    model: str,
    data: str,
    group_by: str | None,
    categorical: tuple[str, ...],
    decimal: str | None,
    max_rank_table_bytes: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Score the rows of DATA, a CSV or Parquet file, with the tree ensemble in MODEL.

    DATA may be compressed, or - for standard input. One line is written for each row, in order.
    If the model has several outputs, commas separate them. The file is read in blocks, so it may
    be larger than memory.
    """
    from bitmill import forest
    from bitmill.cli.score_labels import FileLabels, with_label_columns
    from bitmill.cli.score_lines import lines_of
    from bitmill.cli.score_model import note_best_iteration, note_codes
    from bitmill.forest.table_files.reading import read_blocks

    if data == "-" and sys.stdin is None:
        raise click.UsageError("standard input is closed; give a file")
    loaded = forest.load(model, max_rank_table_bytes=max_rank_table_bytes)
    if categorical:
        loaded = with_label_columns(loaded, categorical)
    labels, written = FileLabels(loaded), 0
    try:
        with blaming(shown_name(data)):
            for block in read_blocks(data, loaded, group_by, decimal, note):
                scores = _scores(labels.model_for(block), block, options)
                labels.count_unseen(block)
                for lines in lines_of(scores, as_json):
                    write(lines)
                written += len(scores)
    except Exception:
        if written:
            note(f"the output is incomplete: scoring stopped after {counted(written, 'row')}")
        raise
    labels.note_unseen()
    note_codes(loaded)
    if options["iterations"] is None:
        note_best_iteration(loaded)


def _scores(model: Forest, block: Block, options: dict[str, Any]) -> NDArray[Any]:
    """A group that spans blocks is scored in parts, which changes no score."""
    import numpy as np

    with blaming(block.place) if block.place else nullcontext():
        if (keys := block.group_keys) is None:
            return model.predict(block.columns, **options)
        sizes = np.diff(np.flatnonzero(keys[1:] != keys[:-1]) + 1, prepend=0, append=len(keys))
        return model.predict_groups(block.columns, sizes, **options)
