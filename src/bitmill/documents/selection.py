"""Chooses which of the files in a folder or a glob hold documents."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from os import PathLike, fspath

from bitmill.documents.inputs import Input, Name, Names, is_url, without_secrets
from bitmill.documents.kinds import kind_by_name
from bitmill.documents.layout import FIRST_RULES, Kind, Layout
from bitmill.documents.listing import Entry, Unwanted, list_entries
from bitmill.documents.reader import Reader
from bitmill.errors import InputError


def _names(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)


_MARKERS_OF_FIRST_RULES = {"_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini"}

# Files and folders with these names never hold documents.
_CLUTTER = {
    "hidden": _names(r"\..*"),
    "bookkeeping": _names(
        r"_(success|failure|metadata|common_metadata|delta_log|spark_metadata|logs)",
        r"_(started|committed)_\w+",
        r".*_\$folder\$|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|.*:Zone\.Identifier",
    ),
    "temporary": _names(
        r"_temporary([-_.].*)?|_tmp([-_.].*)?|__magic.*|~\$.*",
        r".*\.(tmp|temp|sw[op]|part|partial|crdownload|incomplete|inprogress|aria2|_COPYING_)",
        r"cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow",  # the cached results of `datasets.map`
    ),
    "backup": _names(r".*~|#.*#|.*\.(bak|backup|bkp)([-_.\d].*)?|.*\.(orig|old|save)(\.?\d+)?"),
    "checksums": _names(
        r".*\.(md5|sha\d*|b2|b3|blake[23]b?|xxh\d*)(sums?)?|.*\.(crc|crc32c?|sfv|checksums?)",
        r"(.*[-_.])?(md5|sha\d*|b2|b3|check)[-_]?sums?(\.(txt|json|csv|tsv|asc|gpg|sig))?",
    ),
}
_ANY_CLUTTER = _names(*(f"(?P<{reason}>{names.pattern})" for reason, names in _CLUTTER.items()))

# In a folder of prose these are documents like the others. In a data set they describe the data.
_PROSE_SUFFIX = r"(\.[a-z]{2}(-[a-z]{2})?)?(\.(md|markdown|txt|rst|html?|pdf))?"
_CARD = _names(rf"(read_?me|data(set)?[-_]?(card|sheet)){_PROSE_SUFFIX}", r"(?-i:README)[-_.].*")
_LICENCE = _names(
    rf"((un)?licen[cs]es?|copying|copyright){_PROSE_SUFFIX}",
    r"(?-i:(.*[-_.])?(LICEN[CS]E|COPYING))([-_.].*)?",
)
_METADATA = _names(
    r"(dataset[-_](infos?|dict|metadata)|datapackage|croissant)\.json",
    r"(meta|metadata|manifest|state|stats|statistics|info|config|schema|features|index)\.json",
)

# These are left out only beside record files, since plain text of any name may be the data.
_NOTES = _names(
    rf"(notice|citation|authors|contributors|contributing|attributions?){_PROSE_SUFFIX}",
    rf"(changelog|changes|version|manifest|terms([-_]of[-_]use)?|code_of_conduct){_PROSE_SUFFIX}",
    r"(.*[-_.])?(hashes|md5|sha\d+)(\.txt)?|requirements\.txt|.*\.(cff|bib|lock|sig|asc|log)",
)
_FIGURE = _names(r".*\.(png|jpe?g|gif|svg|webp|pdf)")
_SCRIPT = _names(r".*\.(py|ipynb|sh|ya?ml|toml|cfg)|Makefile")

_SPLIT = _names(r"(.*[-_.])?(train|valid|validation)([-_.]\d.*)?(\.(txt|raw|tokens))(\.\w+)?")
_CARD_HEADER = re.compile(
    rb"(\xef\xbb\xbf)?---\s*\n(?:(?!---).*\n)*?"
    rb"(license|configs|dataset_info|task_categories|size_categories|pretty_name):"
)
_FILES_TO_SAMPLE = 20


@dataclass
class Selection:
    inputs: list[Input] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each name
    kinds: Counter[Kind] = field(default_factory=Counter)  # filled in as the inputs are read


def select(names: Names, layout: Layout, but: Unwanted | None = None) -> Selection:
    """Select the inputs, in the order given, and sorted by name within a folder or a glob."""
    selection, taken = Selection(), set()
    for name in [names] if isinstance(names, str | PathLike) else names:
        entries = list_entries(name, but)
        reasons = _reasons_to_leave_out(entries, layout)
        if len(reasons) == len(entries):
            raise InputError(_nothing_to_read(name, reasons))
        kept = [entry for entry in entries if entry.name not in reasons]
        selection.inputs += [entry.look_up() for entry in kept]
        selection.left_out |= reasons
        taken |= {entry.name for entry in kept}
    if not selection.inputs:
        raise InputError("there are no inputs")
    for name in taken & selection.left_out.keys():
        del selection.left_out[name]
    return selection


def _nothing_to_read(name: Name, reasons: dict[str, str]) -> str:
    shown = without_secrets(fspath(name)) if is_url(name) else fspath(name)
    message = f"there is no file to read in {shown}"
    if reasons:
        file, reason = next(iter(reasons.items()))
        message += f"; files such as {file} ({reason}) are read only if they are named"
    return message


def _reasons_to_leave_out(entries: list[Entry], layout: Layout) -> dict[str, str]:
    if layout.rules == FIRST_RULES:
        return {
            entry.name: reason
            for entry in entries
            for part in entry.walked
            if (part.startswith(".") or part in _MARKERS_OF_FIRST_RULES)
            and (reason := _as_clutter(part))
        }
    reasons = {
        entry.name: reason
        for entry in entries
        for part in (entry.file, *reversed(entry.folders))
        if (reason := _as_clutter(part))
    }
    rest = [entry for entry in entries if entry.name not in reasons]
    descriptions = {
        entry.name: reason for entry in rest if (reason := _as_description(entry, layout))
    }
    extras = {entry.name: reason for entry in rest if (reason := _as_extra(entry))}
    data = [entry for entry in rest if entry.name not in descriptions]
    if (descriptions or extras) and _has_records([e for e in data if e.name not in extras], layout):
        reasons |= extras | descriptions
    elif descriptions and data and _is_text_data_set(rest, layout):
        reasons |= descriptions
    return dict(sorted(reasons.items()))


@lru_cache(2**8)  # a folder's name comes with each of its files
def _as_clutter(name: str) -> str | None:
    found = _ANY_CLUTTER.fullmatch(name)
    return found.lastgroup if found else None


def _as_description(entry: Entry, layout: Layout) -> str | None:
    """The reason to leave the file out of a data set, or None if it may be data."""
    if _METADATA.fullmatch(entry.file):
        has_text = rb'\s*\{[^\n]*"%b"\s*:\s*"' % re.escape(layout.field.encode())
        return None if re.match(has_text, _head_of(entry), re.IGNORECASE) else "metadata"
    if _CARD.fullmatch(entry.file):
        reason = "card"
    elif _LICENCE.fullmatch(entry.file) or "LICENSES" in entry.folders:
        reason = "licence"
    else:
        return None
    return reason if entry.file and kind_by_name(entry.file) in (None, "text") else None


def _as_extra(entry: Entry) -> str | None:
    """The reason to leave the file out if it is beside record files, or None if it may be data."""
    if {"backup", "backups"} & {folder.lower() for folder in entry.folders}:
        return "backup"
    if _NOTES.fullmatch(entry.file):
        return "notes"
    if _FIGURE.fullmatch(entry.file):
        return "figure"
    if _SCRIPT.fullmatch(entry.file) and (len(entry.folders) < 2 or "scripts" in entry.folders):
        return "script"
    return None


def _has_records(entries: list[Entry], layout: Layout) -> bool:
    if layout.input_format:
        return bool(entries) and layout.input_format != "text"
    if any(kind_by_name(entry.name) not in (None, "text") for entry in entries):
        return True
    unknown = (entry for entry in entries if kind_by_name(entry.name) is None)
    sample = islice(unknown, _FILES_TO_SAMPLE)
    return any(Reader(layout).kind_of(entry.look_up()) != "text" for entry in sample)


def _is_text_data_set(entries: list[Entry], layout: Layout) -> bool:
    """Whether there is evidence that these plain text files are a data set, and not prose."""
    if layout.lines or any(_SPLIT.fullmatch(entry.file) for entry in entries):
        return True
    if any(re.fullmatch(r"dataset_infos?\.json|part-(\w-)?\d{5}", e.file) for e in entries):
        return True
    cards = (entry for entry in entries if _CARD.fullmatch(entry.file))
    return any(_CARD_HEADER.match(_head_of(card)) for card in islice(cards, _FILES_TO_SAMPLE))


def _head_of(entry: Entry) -> bytes:
    with entry.look_up().open() as file:
        return file.read(2**16)
