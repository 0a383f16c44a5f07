"""A chat template, in a sandbox that offers what transformers' does."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from bitmill.errors import FormatError, InputError, LimitError

# Variables that no template can name.
AROUND_GENERATION = "the marks around a generation"
MARKS = "the marks that stay unescaped"


class Template:
    def __init__(self, source: str) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {"raise_exception": _refuse, "strftime_now": _now}
        try:
            tree = environment.parse(source)
            constants = [n.value for n in tree.find_all(nodes.Const) if isinstance(n.value, str)]
            self.literal_text = "\0".join(
                [*constants, *(n.data for n in tree.find_all(nodes.TemplateData))]
            )
            self.names = {node.name for node in tree.find_all(nodes.Name)}
            self.marks_generation = any(
                n.name == "_marked" for n in tree.find_all(nodes.ExtensionAttribute)
            )
            self._compiled = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise FormatError(
                f"line {error.lineno} of the chat template: {error.message}"
            ) from None
        except (RecursionError, SyntaxError):
            raise LimitError("the chat template nests too deeply") from None

    def render(self, variables: Mapping[str, Any]) -> str:
        """Give it only what `plain` has returned."""
        try:
            return self._compiled.render(variables)
        except MemoryError:
            raise
        except Exception as error:  # a template can fail as any Python can
            raise InputError(f"the chat template fails on these messages: {error}") from None


template_of = lru_cache(maxsize=32)(Template)


def plain(value: Any, text: Callable[[str], str] = str.__str__) -> Any:
    """A copy in JSON's types, whose methods a template cannot misuse. Strings go through `text`."""
    if isinstance(value, str):
        return text(value)
    if value is None or type(value) in (int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key, text): plain(item, text) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, text) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, text)
    if hasattr(value, "model_dump"):  # pydantic
        return plain(value.model_dump(), text)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # NumPy
        return plain(value.item(), text)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    return f"<{type(value).__name__}>"  # such as an image, which a template only tests for


class _Generation(Extension):
    """`{% generation %}` encloses what the assistant says."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        call = self.call_method("_marked", [nodes.ContextReference()])
        return nodes.CallBlock(call, [], [], body).set_lineno(line)

    def _marked(self, context: jinja2.runtime.Context, caller: Callable[[], str]) -> str:
        before, after = context.get(AROUND_GENERATION, ("", ""))
        return f"{before}{caller()}{after}"


@jinja2.pass_context
def _to_json(
    context: jinja2.runtime.Context,
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own escapes HTML."""
    text = json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    for mark in context.get(MARKS, "") if ensure_ascii else "":
        text = text.replace(json.dumps(mark)[1:-1], mark)
    return text


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _now(pattern: str) -> str:
    return datetime.now().strftime(pattern)
