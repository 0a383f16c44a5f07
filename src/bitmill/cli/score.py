from __future__ import annotations

import io
import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bitmill.cli.terminal import write
from bitmill.errors import FormatError, InputError, blaming
from bitmill.extras import need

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
        raise click.BadParameter(f'{value!r} is neither a number from 1 up nor "best"') from None


@click.command()
@click.argument("model", type=click.Path(dir_okay=False))
@click.argument("data", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--group-by", metavar="COLUMN", help="Consecutive rows with one value are a group.")
@click.option("--raw", is_flag=True, help="Write scores without the model's link.")
@click.option(
    "--iterations",
    metavar="N|best",
    callback=_iterations,
    help="Use only the first so many rounds, or those up to the best one that the model records.",
)
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="A column that had labels in training, where LightGBM's file leaves that open. "
    "Give it once for each.",
)
@click.option("--threads", type=click.IntRange(1), help="[default: the CPUs at hand]")
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark of a CSV.  [default: as its numbers show]",
)
@click.option(
    "--max-rank-table-bytes", type=click.IntRange(0), default=256 * 2**20, show_default=True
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

    Writes a line for each row, in their order, with commas between several outputs.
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
    content = sys.stdin.buffer.read() if data == "-" else Path(data).read_bytes()
    with blaming("standard input" if data == "-" else data):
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
    if not content.startswith(b"PAR1") or b"\0" not in content:
        from bitmill.cli.csv_table import read_csv

        return read_csv(content, model, group_by, decimal)
    if decimal is not None:
        raise click.UsageError("--decimal is for CSV, and this is Parquet")
    parquet, pyarrow = need("pyarrow.parquet", "arrow"), need("pyarrow", "arrow")
    try:
        table = parquet.ParquetFile(io.BytesIO(content)).read()
        table.validate(full=True)
        names = table.column_names
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise FormatError(f"the Parquet file is truncated or damaged ({error})") from None
    if len(set(names)) < table.num_columns:
        raise InputError("two columns have the same name")
    named = zip(names, table.columns, strict=True)
    return {
        _joined_levels(name, model): column
        for name, column in named
        if not name.startswith("__index_level_")
    }


def _joined_levels(name: str, model: Forest) -> str:
    """pandas stores the name of a MultiIndex column as a printed tuple, where XGBoost joins it."""
    features = model.feature_names or ()
    if not name.startswith("(") or name in features:
        return name
    joined = " ".join(re.findall(r"'([^']*)'", name))
    return joined if joined in features else name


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
    """JSON has no infinity."""
    finite = [
        x if math.isfinite(x) else None for x in (scores if isinstance(scores, list) else [scores])
    ]
    return json.dumps({"score": finite if isinstance(scores, list) else finite[0]}) + "\n"
