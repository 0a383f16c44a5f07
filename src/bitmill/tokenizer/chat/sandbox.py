"""The environment in which a template runs: Jinja's sandbox, with what transformers adds to it."""

from collections.abc import Callable
from datetime import datetime
from types import BuiltinMethodType, MethodType
from typing import Any, NoReturn

import jinja2
from jinja2.ext import loopcontrols
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Namespace

from bitmill.errors import LimitError
from bitmill.tokenizer.chat import filters, operations
from bitmill.tokenizer.chat.formatting import formatted
from bitmill.tokenizer.chat.instrumenting import CodeGenerator, Generation
from bitmill.tokenizer.chat.labels import Labelled
from bitmill.tokenizer.chat.limits import MAX_RANGE_BITS
from bitmill.tokenizer.chat.operations import listed, made, read, unpacked
from bitmill.tokenizer.chat.symbols import MISSING, Symbol, SymbolMethod, Untraceable, actual

_DICT_ATTRIBUTES = frozenset(dir(dict))
_DICT_LOOKUPS = frozenset({"get", "items", "keys", "values"})
_FORMATS = frozenset({"format", "format_map"})
_STRING_METHODS = frozenset(name for name in dir(str) if not name.startswith("_")) - _FORMATS


class Sandbox(ImmutableSandboxedEnvironment):
    """Each template has its own sandbox, which holds the template's labelled string literals."""

    code_generator_class = CodeGenerator
    concat = staticmethod(operations.concatenate)

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,  # folding constants would run operations without limits
            extensions=[Generation, loopcontrols],
        )
        self.literals: list[str] = []
        self.filters.update(filters.filters())
        self.tests.update(filters.tests())
        self.globals |= {"dict": _Dict(), "range": _range}
        self.globals |= {"raise_exception": _refuse, "strftime_now": clock()}
        del self.globals["lipsum"]  # random text of any length

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Get an attribute. Common cases skip the sandbox's checks, which dominate rendering."""
        kind = type(obj)
        if kind is dict:
            if attribute not in _DICT_ATTRIBUTES:
                return obj[attribute] if attribute in obj else self.undefined(None, obj, attribute)
            if attribute in _DICT_LOOKUPS:
                return getattr(obj, attribute)
        elif kind is LoopContext or kind is Namespace:
            if attribute[0] != "_" and (value := getattr(obj, attribute, None)) is not None:
                return value
        elif (kind is str or kind is Labelled) and attribute in _STRING_METHODS:
            return getattr(obj, attribute)
        elif kind is Symbol:
            return self._symbol_attribute(obj, attribute)
        return super().getattr(obj, attribute)

    def _symbol_attribute(self, symbol: Symbol, name: str) -> Any:
        if hasattr(value := actual(symbol), name):
            if not callable(getattr(value, name)):  # such as a number's `real`
                raise Untraceable
            return SymbolMethod(symbol, name)
        found = symbol.item(name)
        return self.undefined(None, symbol, name) if found is MISSING else found

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        """Replace `format` and `format_map`. Jinja calls this on each attribute that it finds."""
        if not isinstance(value, BuiltinMethodType | MethodType) or value.__name__ not in _FORMATS:
            return None
        if not isinstance(pattern := value.__self__, str):
            return None
        if value.__name__ == "format_map":
            return lambda keywords, /: formatted(self, pattern, (), keywords)
        return lambda *arguments, **keywords: formatted(self, pattern, arguments, keywords)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(argument) is not int and not (type(argument) is str and len(argument) < 256):
            read(argument)  # it is hashed and compared
        if type(obj) is Symbol:
            if (found := obj.item(argument)) is not MISSING:
                return found
            return self.getattr(obj, argument) if isinstance(argument, str) else self.undefined()
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return super().getitem(obj, argument)

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        keywords.pop("_loop_vars", None)
        keywords.pop("_block_vars", None)
        if type(callee) in (Macro, LoopContext, SymbolMethod):  # these count their own steps
            return callee(*arguments, **keywords)
        subject, name = getattr(callee, "__self__", None), getattr(callee, "__name__", "")

        if type(subject) is dict and name in _DICT_LOOKUPS:
            return callee(*map(read, arguments), **keywords)
        if isinstance(subject, str | bytes | int | float):
            return self._call_method(subject, name, arguments, keywords)
        if name in ("escape", "from_bytes", "fromhex", "maketrans") and arguments:  # class methods
            return operations.apply(name, callee, listed(arguments[0]), arguments[1:], keywords)
        if type(callee) is BuiltinMethodType:
            read(subject)
        if type(callee) in (BuiltinMethodType, _Dict) or callee is Namespace:  # these iterate
            arguments = tuple(unpacked(listed(value)) for value in arguments)
        result = super().call(context, callee, *map(read, arguments), **keywords)
        return result if type(result) is range else made(result)

    def _call_method(self, subject: Any, name: str, arguments: Any, keywords: Any) -> Any:
        if name == "join" and len(arguments) == 1:
            arguments = [list(unpacked(arguments[0]))]
            if type(subject) in (str, Labelled) and all(isinstance(i, str) for i in arguments[0]):
                return operations.join(subject, arguments[0])

        if name in _STRING_METHODS and type(subject) in (str, Labelled):
            return operations.apply(name, getattr(str, name), subject, arguments, keywords)

        def function(subject: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return self.getattr(subject, name)(*arguments, **keywords)

        return operations.apply(name, function, subject, arguments, keywords)


class _Dict:
    """Replaces `dict`, whose unbound methods could change any dict: `dict.update(message, ...)`."""

    fromkeys: Callable[..., Any] = dict.fromkeys

    def __call__(self, /, *arguments: Any, **keywords: Any) -> dict[Any, Any]:
        return dict(*arguments, **keywords)


def _range(*arguments: int) -> range:
    numbers = safe_range(*arguments)
    if max(numbers.start.bit_length(), numbers.stop.bit_length()) > MAX_RANGE_BITS:
        raise LimitError(f"the chat template makes a range of numbers over {MAX_RANGE_BITS} bits")
    return numbers


def _refuse(message: Any) -> NoReturn:
    raise jinja2.TemplateError(operations.as_text(message))


def clock(now: datetime | None = None) -> Callable[[str], Any]:
    """Make the `strftime_now` of a template. It tells the present time, unless `now` is given."""

    def strftime_now(format: str) -> Any:
        return operations.apply("strftime_now", (now or datetime.now()).strftime, format, (), {})

    return strftime_now
