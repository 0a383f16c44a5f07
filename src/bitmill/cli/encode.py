"""`bitmill encode`: turns text into ids."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click
import msgspec

from bitmill.cli.options import EncodingJob, encoding_options
from bitmill.cli.terminal import write

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_IDS_AT_A_TIME = 65_536


@click.command()
@encoding_options
def encode(**options: Any) -> None:
    """Encode each file, or standard input, and write its ids on one line."""
    job = EncodingJob(**options)
    for name, ids in job.encoded():
        if job.as_json:
            write(b'{"source": %s, "ids": [' % json.dumps(name).encode())
            _write_numbers(ids, b",")
            write(b"]}\n")
        else:
            _write_numbers(ids, b" ")
            write(b"\n")


def _write_numbers(ids: NDArray[np.uint32], separator: bytes) -> None:
    for start in range(0, len(ids), _IDS_AT_A_TIME):
        # msgspec writes numbers several times faster than str does.
        numbers = msgspec.json.encode(ids[start : start + _IDS_AT_A_TIME].tolist())[1:-1]
        write((separator if start else b"") + numbers.replace(b",", separator))
