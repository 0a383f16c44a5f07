"""Lists the public interface: `python tests/public_interface.py > tests/public_interface.txt`."""

import inspect
from functools import cached_property
from importlib import import_module

import click
from bitmill.tokenizer.model_inputs import Options

from bitmill.cli import commands

MODULES = ["bitmill", *(f"bitmill.{name}" for name in ("corpus", "forest"))]
MODULES += [f"bitmill.compat.{name}" for name in ("tiktoken", "transformers")]
MODULES += [f"bitmill.compat.{name}" for name in ("chonkie", "datatrove")]
MODULES += [f"bitmill.compat.{name}" for name in ("llguidance", "outlines", "xgrammar")]
CONSTRUCTED_BY_USERS = {"bitmill.compat.tiktoken.Encoding"}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def members(name, kind):
    bases = [base.__name__ for base in kind.__bases__ if issubclass(kind, Exception)]
    yield f"class {name}" + f"({', '.join(bases)})" * bool(bases)
    if name in CONSTRUCTED_BY_USERS:
        yield name + signature(kind.__init__)
    ours = [base for base in kind.__mro__ if base.__module__.startswith("bitmill")]
    names = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(names):
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            is_call = callable(value) and not isinstance(value, cached_property)
            yield f"{name}.{member}" + (signature(value) if is_call else "")


def python_interface():
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield from members(name, value)
            elif callable(value):
                yield name + signature(value)
    yield f"bitmill.Tokenizer.prepare{signature(Options)}"


def command_line():
    for name, command in sorted(commands.commands.items()):
        for parameter in command.params:
            facts = parameter.to_info_dict()
            words = ["bitmill", name, "/".join(parameter.opts + parameter.secondary_opts)]
            if isinstance(parameter.type, click.Choice):
                words.append("|".join(parameter.type.choices))
            if isinstance(facts["default"], str | int) and facts["default"] is not False:
                words.append(f"(default {facts['default']})")
            words += ["(repeatable)"] * (parameter.multiple or parameter.nargs < 0)
            yield " ".join(words + ["(required)"] * parameter.required)


def listing():
    return [*python_interface(), *command_line()]


if __name__ == "__main__":
    print(*listing(), sep="\n")
