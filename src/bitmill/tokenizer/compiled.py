"""What the compiler hands to a Tokenizer, and how that is saved.

Encoding and decoding need no Spec, and importing its classes would double the time of a load from
the cache. So a Spec is kept as plain values, and is rebuilt only when something asks for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from bitmill import _native
from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.template import TemplateSlot

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bitmill.tokenizer.spec import Spec

# Increase this when a table changes its layout or meaning. Older images are then compiled again
# from their Spec.
TABLES_VERSION = 2

_PARTS = {
    "model": "model",
    "fold": "model",
    "cuts": "model",
    "decoder": "decoder",
    "aligner": "offsets",
}

Plain = Any  # dicts, lists, strings, numbers and arrays


class Decoding(StrEnum):
    BYTES = "bytes"  # the table's bytes are the text
    TABLE = "table"  # the same, except where the native decoder returns None
    TOKENS = "tokens"  # the decoders must run on the tokens


class Compiled(NamedTuple):
    """The tables, and what Python needs beside them. They serve every instruction set."""

    spec: Plain
    tables: dict[str, NDArray[Any]]
    matchers: Sequence[Plain]  # the splits that Python must run
    vocab_size: int
    parses_special_tokens: bool
    decoding: Decoding
    normalized_tokens: dict[int, str]  # the added tokens that the normalizer changes, by id
    space: str  # the model's marker for a space, if the step that writes it was fused away, or " "
    templates: Sequence[Sequence[TemplateSlot]]  # for a text, and for a pair
    trims: Sequence[bool]
    # For people to read.
    family: str
    vector_steps: Sequence[str]
    portable_steps: Sequence[str]
    tables_version: int = 2  # the default is for the first release's pickles, which omit it

    @staticmethod
    def from_sections(sections: dict[str, Any]) -> Compiled:
        try:
            saved = Compiled(
                sections["spec"], **sections["compiled"], tables_version=TABLES_VERSION
            )
            return saved._replace(
                tables={name: table.view() for name, table in saved.tables.items()},
                matchers=list(saved.matchers),
                vocab_size=len(saved.tables["decoder.spellings"]) // 16,
                parses_special_tokens=bool(saved.parses_special_tokens),
                decoding=Decoding(saved.decoding),
                normalized_tokens={
                    int(n): str(text) for n, text in saved.normalized_tokens.items()
                },
                space=str(saved.space),
                templates=[list(map(_slot, saved.templates[count - 1])) for count in (1, 2)],
                trims=list(map(bool, saved.trims)),
                vector_steps=list(map(str, saved.vector_steps)),
                portable_steps=list(map(str, saved.portable_steps)),
            )
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise FormatError(f"the image is damaged ({error!r})") from None

    def to_sections(self) -> dict[str, Plain]:
        compiled = self._asdict()
        spec, version = compiled.pop("spec"), compiled.pop("tables_version")
        return {
            "kind": "tokenizer",
            "spec": spec,
            "tables_version": version,
            "compiled": compiled,
        }

    def slots(self, *, is_pair: bool, with_ids: bool) -> list[TemplateSlot]:
        if not (slots := self.templates[is_pair]):
            raise UnsupportedError(
                "the tokenizer's template for pairs does not hold each text once"
            )
        if any((slot.text or 0) > is_pair for slot in slots):
            raise FormatError("the image is damaged: its single template refers to a second text")
        return [slot for slot in slots if slot.text is not None or (with_ids and slot.ids)]

    def bytes_by_part(self) -> dict[str, int]:
        sizes = dict.fromkeys(["splitter", "model", "decoder", "offsets"], 0)
        for name, table in self.tables.items():
            sizes[_PARTS.get(name.partition(".")[0], "splitter")] += table.nbytes
        return sizes


def _slot(plain: Plain) -> TemplateSlot:
    ids, text, type_id = plain
    if text not in (None, 0, 1) or any(int(number) >> 32 for number in (*ids, type_id)):
        raise ValueError(plain)
    return TemplateSlot(tuple(ids), text, type_id)


def spec_of(plain: Plain) -> Spec:
    from bitmill.image.spec_codec import from_plain
    from bitmill.tokenizer.spec import Spec

    return from_plain(plain, Spec)


def make_splitter(
    tables: dict[str, NDArray[Any]], splits: Sequence[Plain], instruction_set: str, window_size: int
) -> _native.Splitter:
    matchers = []
    for plain in splits:
        from bitmill.image.spec_codec import from_plain
        from bitmill.tokenizer.patterns.backtracking import BacktrackingMatcher
        from bitmill.tokenizer.spec import Split

        split = from_plain(plain, Split)
        matchers.append(BacktrackingMatcher(split.pattern, bytewise=split.bytewise))
    return _native.Splitter(tables, instruction_set, matchers, window_size)
