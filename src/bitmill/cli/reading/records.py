"""Selects files of records as `corpus` does, and gives them the names that the user knows."""

from pathlib import Path

from bitmill.cli.reading.finding import Exclusions
from bitmill.cli.reading.remarks import Remarks
from bitmill.documents.inputs import Input, is_url, local_name
from bitmill.documents.layout import Layout
from bitmill.documents.selection import select
from bitmill.files.paths import as_prefix, slashed


def select_records(
    name: str, layout: Layout, exclusions: Exclusions, remarks: Remarks
) -> list[Input]:
    if Path(name).is_file():
        return [select(name, layout).inputs[0]._replace(name=local_name(Path(name)))]

    def is_excluded(path: str) -> bool:
        shown, below = _shown(path, name)
        if found := exclusions.covers(shown, below):
            remarks.pass_over(shown, "excluded")
        return found

    selection = select(name, layout, is_excluded)
    for path, reason in selection.left_out.items():
        remarks.pass_over(_shown(path, name)[0], reason)
    return [
        source._replace(name=_shown(source.name, name)[0])
        for source in selection.inputs
        if source.is_local or not is_excluded(source.name)
    ]


def _shown(path: str, given: str) -> tuple[str, str]:
    """Spell an absolute path as the user would. Also return its part below a named folder."""
    if is_url(given):
        return path, ""
    if not Path(given).is_dir():
        return path if Path(given).is_absolute() else path.removeprefix(as_prefix(Path.cwd())), ""
    for top in Path(given).absolute(), Path(given).resolve():
        if (below := path.removeprefix(as_prefix(top))) != path:
            return slashed(Path(given, below)), below
    return path, ""
