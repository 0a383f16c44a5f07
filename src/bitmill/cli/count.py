"""`bitmill count`: counts tokens."""

from typing import Any

import click

from bitmill.cli.options import EncodingJob, encoding_options
from bitmill.cli.terminal import printable, write, write_json


@click.command()
@encoding_options
def count(**options: Any) -> None:
    """Count the tokens of each file, or of standard input.

    With several files, each count is followed by the file's name, and a total comes last.
    """
    job = EncodingJob(**options)
    several, total = len(job.files) > 1, 0
    for name, ids in job.encoded():
        total += len(ids)
        if job.as_json:
            write_json({"source": name, "tokens": len(ids)})
        else:
            write(f"{len(ids)} {printable(name)}\n".encode() if several else b"%d\n" % len(ids))
    if several and not job.as_json:
        write(b"%d total\n" % total)
