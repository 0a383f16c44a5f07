"""A metered `str.format`, whose fields can reach into any value and set each other's widths."""

from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any

from jinja2 import Environment
from jinja2.sandbox import SandboxedFormatter
from markupsafe import EscapeFormatter, Markup, escape

from bitmill.tokenizer.chat.estimates import charge
from bitmill.tokenizer.chat.limits import METER
from bitmill.tokenizer.chat.operations import made, read, step
from bitmill.tokenizer.chat.shadows import label_result

_STEPS_OF_A_FIELD = 32


def formatted(
    environment: Environment, pattern: str, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Format a string. Labels come from the values that the fields select, not the arguments."""
    finder, values = SandboxedFormatter(environment), []

    def find(field: str) -> Any:
        values.append(finder.get_field(field, arguments, keywords)[0])
        return values[-1]

    def again(inputs: Any) -> str:
        shadow, *others = inputs
        remaining = iter(others)
        return _Filler(shadow, lambda _: next(remaining)).filled()

    text = _Filler(pattern, find).filled()
    return label_result(text, again, (pattern, *values))


class _Filler(Formatter):
    """A formatter that charges the meter for each field as it is filled."""

    def __init__(self, pattern: str, find: Callable[[str], Any]) -> None:
        self._pattern, self._find = pattern, find
        self._writer = EscapeFormatter(escape) if isinstance(pattern, Markup) else Formatter()

    def filled(self) -> str:
        step(self._pattern.count("{") + self._pattern.count("}"))
        text = self.vformat(made(read(self._pattern)), (), {})
        return Markup(text) if isinstance(self._pattern, Markup) else text

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        step(_STEPS_OF_A_FIELD + len(field_name))
        return self._find(field_name), field_name

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion:
            charge(METER.get(), "field", value, [""])
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        charge(METER.get(), "field", value, [format_spec])
        return made(self._writer.format_field(value, format_spec))
