"""What the compiler hands to a Forest, and how that is saved."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError
from bitmill.forest.spec import Spec
from bitmill.image.spec_codec import from_plain, to_plain

# Increase this when a table changes its layout or meaning. An image with other tables is
# compiled again from its Spec.
TABLES_VERSION = 2


class Way(IntEnum):
    """How rows are scored, numbered as in forest/costs.h. It affects speed, but never scores."""

    ROW_BY_ROW = 0
    DESCEND = 1
    SWEEP = 2
    PRUNE = 3
    CHEAPEST = 4
    DIVIDE = 5


class Compiled(NamedTuple):
    spec: Spec
    tables: dict[str, NDArray[Any]]
    tables_version: int = 1  # the default is for the first release's pickles, which omit it

    @staticmethod
    def from_sections(sections: dict[str, Any]) -> Compiled:
        tables = sections.get("tables")
        if not isinstance(tables, dict) or not all(type(t) is np.ndarray for t in tables.values()):
            raise FormatError("the image is damaged: it lacks its tables")
        spec = from_plain(sections.get("spec"), Spec)
        return Compiled(spec, tables, int(sections["tables_version"]))

    def to_sections(self) -> dict[str, Any]:
        return {
            "kind": "extended forest" if self.spec.is_extended else "forest",
            "spec": to_plain(self.spec),
            "tables_version": self.tables_version,
            "tables": self.tables,
        }

    def bytes_of(self, prefix: str) -> int:
        return sum(table.nbytes for name, table in self.tables.items() if name.startswith(prefix))
