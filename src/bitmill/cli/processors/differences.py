"""Encodes each document with bitmill and with a reference, for `bitmill verify`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bitmill.cli.references import Reference
from bitmill.cli.system import own_time
from bitmill.cli.terminal import counted, printable, write, write_json
from bitmill.documents.blocks import LongText, Texts
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import DocumentFile, Processor, one_text, refusing
from bitmill.errors import InputError
from bitmill.tokenizer.tokenizer import Tokenizer

_CONTEXT_BEFORE, _CONTEXT_AFTER = 12, 6  # in tokens


@dataclass
class _Findings:
    documents: int = 0
    bytes: int = 0
    tokens: int = 0
    our_seconds: float = 0
    their_seconds: float = 0
    differing: int = 0  # documents
    first_difference: dict[str, Any] | None = None
    first_differing: int = 0  # the index of its document in a block, or its line in a file

    def add(self, other: "_Findings") -> None:
        self.documents += other.documents
        self.bytes += other.bytes
        self.tokens += other.tokens
        self.our_seconds += other.our_seconds
        self.their_seconds += other.their_seconds
        self.differing += other.differing


class Differences(Processor[_Findings]):
    def __init__(self, tokenizer: Tokenizer, reference: Reference, *, as_json: bool) -> None:
        self._tokenizer, self._reference, self._as_json = tokenizer, reference, as_json
        self._file, self._all = _Findings(), _Findings()
        self._ours("")  # the first call finishes loading, which should not be timed

    @property
    def were_found(self) -> bool:
        return self._all.differing > 0

    def process(self, texts: Texts) -> _Findings:
        documents = [text.decode() for _, text in texts.records()]
        ours, our_seconds = _timed(self._ours, documents, own_time)
        theirs, their_seconds = _timed(self._theirs, documents, self._reference.clock)
        size, tokens = int(texts.starts[-1] - texts.starts[0]), sum(map(len, ours))
        found = _Findings(len(documents), size, tokens, our_seconds, their_seconds)
        if differing := [at for at, ids in enumerate(ours) if ids != theirs[at]]:
            found.differing, found.first_differing = len(differing), differing[0]
            pair = ours[differing[0]], theirs[differing[0]]
            found.first_difference = _difference(self._tokenizer, self._reference, *pair)
        return found

    def process_long(self, text: LongText, pool: OrderedPool) -> _Findings:
        """Take the text whole: to cut it for the reference too would hide a wrong cut."""
        whole = one_text(b"".join(text.chunks))
        with refusing(text):
            return self.process(whole)

    def use(self, result: _Findings, file: DocumentFile, lines: list[int]) -> None:
        if result.differing and not self._file.differing:
            self._file.first_difference = result.first_difference
            self._file.first_differing = lines[result.first_differing]
        self._file.add(result)

    def finish(self, file: DocumentFile) -> None:
        found, self._file = self._file, _Findings()
        self._all.add(found)
        if self._as_json:
            write_json(self._record(file, found))
        else:
            write(_report(file, found).encode())

    def conclude(self) -> None:
        if not self._as_json:
            megabytes = self._all.bytes / 1e6
            ours = megabytes / max(self._all.our_seconds, 1e-9)
            theirs = megabytes / max(self._all.their_seconds, 1e-9)
            write(f"bitmill: {ours:.2f} MB/s\n{self._reference.name}: {theirs:.2f} MB/s\n".encode())

    def _ours(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=self._reference.adds_special_tokens)

    def _theirs(self, text: str) -> list[int]:
        try:
            return self._reference.encode(text)
        except (KeyboardInterrupt, MemoryError):
            raise
        except BaseException as error:  # a Rust panic does not derive from Exception
            raise InputError(f"{self._reference.name} fails on this text ({error})") from None

    def _record(self, file: DocumentFile, found: _Findings) -> dict[str, Any]:
        record: dict[str, Any] = {
            "source": file.name,
            "reference": self._reference.name,
            "bytes": found.bytes,
            "tokens": found.tokens,
            "seconds": {"bitmill": found.our_seconds, "reference": found.their_seconds},
            "difference": found.first_difference,
        }
        if file.has_records:
            record |= {"documents": found.documents, "differing": found.differing}
            if found.first_difference:
                record["difference"] = {"line": found.first_differing, **found.first_difference}
        return record


def _timed(
    encode: Callable[[str], list[int]], texts: list[str], clock: Callable[[], float]
) -> tuple[list[list[int]], float]:
    start = clock()
    return list(map(encode, texts)), clock() - start


def _difference(
    tokenizer: Tokenizer, reference: Reference, ours: list[int], theirs: list[int]
) -> dict[str, Any]:
    unequal = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    at = next(unequal, min(len(ours), len(theirs)))

    def shown(ids: list[int], token_of: Callable[[int], str | None]) -> list[Any]:
        return [(number, token_of(number)) for number in ids[at : at + _CONTEXT_AFTER]]

    before = tokenizer.decode(ours[max(0, at - _CONTEXT_BEFORE) : at], unknown_ids="skip")
    return {
        "token": at,
        "after": before,
        "bitmill": shown(ours, tokenizer.id_to_token),
        "reference": shown(theirs, reference.token_of or tokenizer.id_to_token),
    }


def _report(file: DocumentFile, found: _Findings) -> str:
    documents, first = counted(found.documents, "document"), found.first_difference
    if not first:
        where = f" in {documents}" if file.has_records else ""
        return f"{printable(file.name)}: the same {found.tokens:,} ids{where}\n"
    place = printable(file.place(found.first_differing))
    lines = [f"{place}: the ids differ at token {first['token']:,}, after {first['after']!r}"]
    for side in ("bitmill", "reference"):
        tokens = "  ".join(f"{number} {token!r}" for number, token in first[side])
        lines.append(f"  {side + ':':11}{tokens or '(the end)'}")
    if file.has_records:
        lines.append(f"  they differ in {found.differing:,} of the file's {documents}")
    return "\n".join(lines) + "\n"
