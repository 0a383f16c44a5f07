"""Tells the user how the inputs of `corpus` and `train` were read."""

from collections.abc import Mapping

import click
from click.core import ParameterSource

from bitmill.cli.notes import note
from bitmill.cli.terminal import counted

_KINDS = {
    "jsonl": "JSON Lines",
    "csv": "CSV or TSV",
    "text": "plain text",
    "parquet": "Parquet",
    "arrow": "Arrow",
}
_MOST_NAMED = 20
# There may be thousands of files that are left out for these reasons.
_LISTED_LAST = ("hidden", "bookkeeping", "temporary", "checksums")


def note_unused_field(files: Mapping[str, int]) -> None:
    """The library refuses any other field for plain text, but cannot tell that "text" was given."""
    source = click.get_current_context().get_parameter_source("field")
    if source is ParameterSource.COMMANDLINE and set(files) == {"text"}:
        note(
            "--field had no effect, since the input was read as plain text; if it is not, name its "
            "format with --input-format"
        )


def report_inputs(files: Mapping[str, int], left_out: Mapping[str, str]) -> list[str]:
    kinds = [f"{counted(count, 'file')} as {_KINDS[kind]}" for kind, count in files.items()]
    lines = [f"read {', '.join(kinds)}"] if kinds else []
    if left_out:
        lines.append(f"left out {counted(len(left_out), 'file')}; name a file to have it read:")
        names = sorted(left_out, key=lambda name: left_out[name] in _LISTED_LAST)
        lines += [f"  {name} ({left_out[name]})" for name in names[:_MOST_NAMED]]
        if len(names) > _MOST_NAMED:
            lines.append(f"  and {len(names) - _MOST_NAMED:,} more, which --json lists")
    return lines
