"""`forest.load`: turns a model's file or a fitted model into a Forest."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bitmill.arguments import whole_number
from bitmill.errors import FormatError, blaming
from bitmill.files.model_files import read_rest
from bitmill.forest import drift
from bitmill.forest.compiled import TABLES_VERSION, Compiled, Way
from bitmill.forest.compiler import compile_spec
from bitmill.forest.compiler.rank_tables import check_size
from bitmill.forest.forest import Forest
from bitmill.forest.formats import is_model, read_file, read_object
from bitmill.forest.spec import Spec
from bitmill.image.file import MAGIC, map_file, read_image
from bitmill.image.spec_codec import from_plain

MAX_FILE_BYTES = 2**32
_HEAD_BYTES = 2**14


def load(
    source: str | os.PathLike[str] | object, *, max_rank_table_bytes: int = 256 * 2**20
) -> Forest:
    """Load a tree ensemble. A file's format is detected from its content.

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[0], [1]], [10, 20])
    >>> bitmill.forest.load(tree).predict([[1]]).tolist()
    [20.0]

    Args:
        source: A model file of LightGBM (text), XGBoost (JSON or UBJSON), CatBoost (.cbm) or
            Treelite, or a saved image. It can also be a fitted model of those or of scikit-learn.
        max_rank_table_bytes: Refuse a model whose rank tables would be larger.

    Raises:
        OSError: The file cannot be read.
        TypeError: The source is neither a path nor a model of one of those libraries.
        FormatError: The file is damaged, or of no known format.
        UnsupportedError: The model needs something that bitmill cannot run exactly.
        InputError: The model has not been fitted, or `max_rank_table_bytes` is negative.
        LimitError: The model or its tables are too large.

    Warns:
        UserWarning: If the scores may differ from the library's own, as when the model has unknown
            fields, or comes from a release newer than those tested.
    """
    limit = whole_number("max_rank_table_bytes", max_rank_table_bytes)
    if isinstance(source, str | os.PathLike):
        with blaming(name := os.fsdecode(source)):
            model = Forest(compiled := _from_file(name, limit))
    else:
        with blaming(name := f"the {type(source).__name__} object"):
            model = Forest(compiled := compile_spec(read_object(source), limit))
    if doubts := compiled.spec.doubts:
        warnings.warn(
            f"{name}: {'; '.join(doubts)}. Its scores may be wrong, so compare them with "
            f"{compiled.spec.reference}'s own",
            stacklevel=2,
        )
    return model


def is_forest_file(path: Path) -> bool:
    """Whether a regular file holds a forest or its image, to judge by how it begins."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(MAGIC):
        return re.search(rb'"kind":"(extended )?forest"', head[:80]) is not None
    return is_model(head)


def from_pickle(sections: dict[str, Any], state: dict[str, Any]) -> Forest:
    return Forest(_from_image(sections, sys.maxsize), Way[state["way"]])


def _from_file(name: str, limit: int) -> Compiled:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser can raise
    with path.open("rb") as file:
        head = file.read(len(MAGIC))
        if head == MAGIC and path.is_file():
            return _from_image(read_image(map_file(file)), limit)
        data = read_rest(file, MAX_FILE_BYTES, head)
    if head == MAGIC:
        return _from_image(read_image(data), limit)
    return compile_spec(read_file(data), limit)


def _from_image(sections: dict[str, Any], limit: int) -> Compiled:
    if (kind := str(sections.get("kind"))) not in ("forest", "extended forest"):
        raise FormatError(f"this is the image of a {kind[:40]!r}, not of a forest")
    if str(sections.get("tables_version")) != str(TABLES_VERSION):
        compiled = compile_spec(from_plain(sections.get("spec"), Spec), limit)
    else:
        compiled = Compiled.from_sections(sections)
        check_size(compiled.bytes_of("ranks."), limit)
    spec = compiled.spec
    doubts = spec.doubts + drift.of_fields(_unread_fields(sections["spec"], spec))
    return compiled._replace(spec=replace(spec, doubts=doubts))


def _unread_fields(stored: dict[str, Any], part: Struct) -> Iterator[str]:
    """The fields that a newer bitmill has added to a stored Spec."""
    for name, value in stored.items():
        if name not in part.__struct_fields__:
            yield name
        elif isinstance(inner := getattr(part, name), Struct):
            yield from _unread_fields(value, inner)
