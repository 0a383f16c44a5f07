"""A compiled chat template."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes

from bitmill.errors import FormatError, InputError, LimitError
from bitmill.tokenizer.chat.instrumenting import Instrumenter
from bitmill.tokenizer.chat.limits import (
    MAX_NAMES_TIMES_STATEMENTS,
    MAX_SOURCE_CHARACTERS,
    METER,
    Meter,
)
from bitmill.tokenizer.chat.sandbox import Sandbox


class Template:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_SOURCE_CHARACTERS:
            raise LimitError(f"the chat template has over {MAX_SOURCE_CHARACTERS:,} characters")
        self.source = source
        sandbox = Sandbox()
        try:
            tree = sandbox.parse(source)
            constants = [n.value for n in tree.find_all(nodes.Const) if isinstance(n.value, str)]
            self.literals = {*constants, *(n.data for n in tree.find_all(nodes.TemplateData))}
            self.names = {node.name for node in tree.find_all(nodes.Name)}
            self.filters = {node.name for node in tree.find_all(nodes.Filter)}
            if len(self.names) * len(list(tree.find_all(nodes.Stmt))) > MAX_NAMES_TIMES_STATEMENTS:
                raise LimitError("the chat template has too many variables and statements")
            self.has_generation_blocks = tree.find(nodes.ImportedName) is not None
            tree = Instrumenter(sandbox.literals).visit(tree)
            self._compiled = sandbox.from_string(tree.set_environment(sandbox))
        except jinja2.TemplateSyntaxError as error:
            raise FormatError(
                f"line {error.lineno} of the chat template: {error.message}"
            ) from None
        except LimitError:
            raise
        except (RecursionError, SyntaxError):
            raise LimitError("the chat template nests too deeply") from None
        except ValueError:
            raise LimitError("the chat template has a number with too many digits") from None

    def render(self, variables: Mapping[str, Any]) -> str:
        """Render to labelled text. The variables must have passed through `inputs.plain`."""
        outer = METER.set(Meter(variables))
        try:
            return self._compiled.render(variables)
        except (LimitError, MemoryError):
            raise
        except RecursionError:
            raise LimitError("the chat template nests its calls or values too deeply") from None
        except Exception as error:  # a template can raise any Python exception
            if isinstance(error, OverflowError) and "MAX_RANGE" in str(error):
                raise LimitError("the chat template makes a range of over 100,000") from None
            raise InputError(f"the chat template fails on these messages: {error}") from None
        finally:
            METER.reset(outer)


template_of = lru_cache(maxsize=32)(Template)
