"""`bitmill score`: scores the rows of a file with a tree ensemble."""

from __future__ import annotations

import json
import math
import sys
from typing import TYPE_CHECKING, Any

import click

from bitmill.cli.notes import note
from bitmill.cli.options import threads_option
from bitmill.cli.terminal import write
from bitmill.errors import InputError, blaming
from bitmill.files.whole_files import read_whole, shown_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bitmill.forest import Forest

_ROWS_AT_ONCE = 2**16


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
    If the model has several outputs, commas separate them.
    """
    from bitmill import forest
    from bitmill.cli.score_model import (
        note_best_iteration,
        note_codes,
        note_unseen_labels,
        with_label_columns,
    )

    if data == "-" and sys.stdin is None:
        raise click.UsageError("standard input is closed; give a file")
    loaded = forest.load(model, max_rank_table_bytes=max_rank_table_bytes)
    if categorical:
        loaded = with_label_columns(loaded, categorical)
    content = read_whole(data)
    with blaming(shown_name(data)):
        columns = _columns(content, loaded, group_by, decimal)
        if group_by is None:
            scores = loaded.predict(columns, **options)
        else:
            sizes = _group_sizes(columns, group_by)
            if loaded.feature_names is None and len(columns) > loaded.feature_count:
                del columns[group_by]
            scores = loaded.predict_groups(columns, sizes, **options)
    note_unseen_labels(loaded, columns)
    note_codes(loaded)
    if options["iterations"] is None:
        note_best_iteration(loaded)

    line = _json_line if as_json else _line
    for first in range(0, len(scores), _ROWS_AT_ONCE):
        write("".join(map(line, scores[first : first + _ROWS_AT_ONCE].tolist())).encode())


def _columns(
    content: bytes, model: Forest, group_by: str | None, decimal: str | None
) -> dict[str, Any]:
    from bitmill.forest.table_files.csv_table import read_csv
    from bitmill.forest.table_files.parquet_table import is_parquet, read_parquet

    if not is_parquet(content):
        return read_csv(content, model, group_by, decimal, note)
    if decimal is not None:
        raise click.UsageError("--decimal is for CSV, and this is Parquet")
    return read_parquet(content, model)


def _group_sizes(columns: dict[str, Any], name: str) -> NDArray[Any]:
    import numpy as np

    if name not in columns:
        raise InputError(f"there is no column {name!r} to group by; there are {', '.join(columns)}")
    keys = np.asarray(columns[name])
    if keys.dtype == object:
        keys = np.array(list(map(str, keys)), object)
    return np.diff(np.flatnonzero(keys[1:] != keys[:-1]) + 1, prepend=0, append=len(keys))


def _line(scores: float | list[float]) -> str:
    return f"{scores}\n" if isinstance(scores, float) else ",".join(map(str, scores)) + "\n"


def _json_line(scores: float | list[float]) -> str:
    """Format a row's scores as JSON, with null for infinity and NaN, which JSON lacks."""
    finite = [
        x if math.isfinite(x) else None for x in (scores if isinstance(scores, list) else [scores])
    ]
    return json.dumps({"score": finite if isinstance(scores, list) else finite[0]}) + "\n"
