"""What the user is told on standard error about files and records that were not read as given."""

from collections import Counter, defaultdict

from bitmill.cli.notes import note
from bitmill.cli.terminal import counted
from bitmill.errors import with_flags

_MOST_NAMED = 5
_UNREMARKABLE = ("binary", "hidden", "git-ignored", "excluded")  # counted, but not named


class Remarks:
    def __init__(self) -> None:
        self.skipped = 0
        self._passed_over: Counter[str] = Counter()
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._with_records = 0
        self._first_with_records = ""

    def skip(self, message: str) -> None:
        """Tell of a bad record at once, so that any number of them can be listed."""
        self.skipped += 1
        note(f"skipped {with_flags(message)}")

    def pass_over(self, name: str, reason: str) -> None:
        self._passed_over[reason] += 1
        if reason not in _UNREMARKABLE and len(self._names[reason]) < _MOST_NAMED:
            self._names[reason].append(name)

    def saw_records(self, name: str, kind: str) -> None:
        self._with_records += 1
        self._first_with_records = self._first_with_records or f"{name} looks like {kind}"

    def tell(self) -> None:
        if self._passed_over:
            note(f"passed over {', '.join(map(self._describe, sorted(self._passed_over)))}")
        if self.skipped:
            note(f"skipped {counted(self.skipped, 'bad record')}")
        if count := self._with_records:
            more = f", among {count:,} files of records" if count > 1 else ""
            remedy = "to read each record's text alone, give --field NAME"
            note(f"hint: {self._first_with_records}{more}; {remedy}")

    def _describe(self, reason: str) -> str:
        count, names = self._passed_over[reason], self._names[reason]
        if reason == "binary":
            return counted(count, "binary file")
        if reason in _UNREMARKABLE:  # a folder is not entered, so it counts as one
            return counted(count, f"{reason} path")
        listed = ", ".join([*names, "..."] if count > len(names) else names)
        return f"{counted(count, 'file')} ({reason}: {listed})"
