"""What the stages of a tokenizer.json have in common."""

from collections.abc import Iterator
from typing import Any, Literal, TypeVar, overload

import msgspec

from bitmill.errors import FormatError, LimitError, UnsupportedError
from bitmill.tokenizer.spec import Char, Dialect, Metaspace, Pattern, Prepends, Replace

MAX_COMPONENTS = 64  # in one stage, Sequences included

Json = dict[str, Any]
T = TypeVar("T")

_REQUIRED: Any = object()

# The oldest files leave out the type of these components, so a field identifies each.
_IDENTIFYING_FIELDS = {
    "clean_text": "BertNormalizer",
    "strip_left": "Strip",
    "normalizers": "Sequence",
    "cls": "BertProcessing",
    "single": "TemplateProcessing",
}


class _Regex(msgspec.Struct):
    pattern: str
    syntax: Literal["oniguruma", "fancy_regex"]


class _Pattern(msgspec.Struct, rename="pascal"):
    regex: str | _Regex | None = None
    string: str | None = None


class Component:
    """One normalizer, pre-tokenizer, post-processor or decoder."""

    def __init__(self, fields: Json, stage: str) -> None:
        implied = (kind for field, kind in _IDENTIFYING_FIELDS.items() if field in fields)
        self.fields, self.stage, self.type = (
            fields,
            stage,
            fields.get("type") or next(implied, None),
        )

    @overload
    def get(self, name: str, shape: type[T], default: T = ...) -> T: ...
    @overload
    def get(self, name: str, shape: object, default: Any = ...) -> Any: ...
    def get(self, name: str, shape: Any, default: Any = _REQUIRED) -> Any:
        value = self.fields.get(name)
        if value is None and default is not _REQUIRED:
            return default
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            cause = f"is invalid: {error}" if name in self.fields else "is missing"
            raise FormatError(f"`{name}` of the {self.stage} {self.type} {cause}") from None

    def unsupported(self) -> UnsupportedError:
        return UnsupportedError(f"the {self.stage} {self.type!r} is not supported")

    def pattern(self) -> Pattern:
        match self.get("pattern", _Pattern):
            case _Pattern(str(text) | _Regex(text, "oniguruma")):
                return Pattern(text, Dialect.ONIGURUMA)
            case _Pattern(_Regex(text)):
                return Pattern(text, Dialect.RUST)
            case _Pattern(string=str(text)):
                return Pattern(text, Dialect.LITERAL)
            case _:
                raise FormatError(f"a {self.type}'s pattern is neither a Regex nor a String")

    def as_replace(self) -> Replace:
        return Replace(self.pattern(), self.get("content", str))

    def as_metaspace(self) -> Metaspace:
        # Older files have only `add_prefix_space`.
        usual = Prepends.ALWAYS if self.get("add_prefix_space", bool, True) else Prepends.NEVER
        prepends = self.get("prepend_scheme", Prepends, usual)
        if usual is Prepends.NEVER and prepends is not usual:
            raise FormatError("a Metaspace's add_prefix_space contradicts its prepend_scheme")
        return Metaspace(self.get("replacement", Char), prepends, self.get("split", bool, True))


def components(fields: Json | None, stage: str, members: str) -> Iterator[Component]:
    """Yield a stage's components in order, flattening each Sequence."""
    pending = [] if fields is None else [fields]
    for _ in range(MAX_COMPONENTS):
        if not pending:
            return
        component = Component(pending.pop(), stage)
        if component.type == "Sequence":
            pending += reversed(component.get(members, list[Json]))
        else:
            yield component
    if pending:
        raise LimitError(f"the {stage} has more parts than the limit of {MAX_COMPONENTS}")
