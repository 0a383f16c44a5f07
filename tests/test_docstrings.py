"""Every public name has a docstring with an example, and the examples run."""

import ast
import dataclasses
import doctest
import hashlib
import inspect
from functools import cached_property
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from public_interface import MODULES
from support import rank_file
from support.integrations import HEAVY_MODULES

import bitmill
from bitmill.compat.tiktoken import get_encoding
from bitmill.tokenizer.inputs.options import Options, PrepareOptions
from bitmill.tokenizer.sources.downloads import TIKTOKEN_ADDRESS
from bitmill.tokenizer.sources.encodings import TIKTOKEN_ENCODINGS
from tools.downloads import from_hub

# These only look something up, or are sure to succeed.
RAISE_NOTHING = {
    "bitmill.Batch.tolist",
    "bitmill.DecodeStream.flush",
    "bitmill.Tokenizer.describe",
    "bitmill.Tokenizer.vocab",
    "bitmill.compat.tiktoken.Encoding.token_byte_values",
    "bitmill.compat.tiktoken.list_encoding_names",
    "bitmill.forest.Forest.describe",
}


def public_objects():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            if callable(value):
                yield name, value
            for base in value.__mro__ if inspect.isclass(value) else ():
                for member, attribute in vars(base).items():
                    is_documented = inspect.isroutine(attribute) or isinstance(attribute, property)
                    if base.__module__.startswith("bitmill") and is_documented and member[0] != "_":
                        yield f"{name}.{member}", getattr(value, member)


PUBLIC = {
    name: value
    for name, value in public_objects()
    if type(value).__name__ not in ("_tuplegetter", "member_descriptor")  # see their class
}
# `make integrations` runs the examples of the others.
LIGHT = [name for name in PUBLIC if name.rpartition(".")[0] not in HEAVY_MODULES]


@pytest.fixture(scope="module")
def tok():
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach
    return bitmill.load("openai-community/gpt2")


def small_forest():
    """The model that Forest's docstring makes."""
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3])
    return bitmill.forest.load(tree)


@pytest.fixture(scope="module")
def enc(tok, tmp_path_factory):
    """GPT-2's encoding. Its rank file is put in tiktoken's cache, so that nothing downloads it."""
    data = rank_file({tok.token_bytes(number): number for number in range(50256)})
    assert hashlib.sha256(data).hexdigest() == TIKTOKEN_ENCODINGS["gpt2"].checksum
    folder, address = tmp_path_factory.mktemp("tiktoken"), f"{TIKTOKEN_ADDRESS}/r50k_base.tiktoken"
    (folder / hashlib.sha1(address.encode()).hexdigest()).write_bytes(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        yield get_encoding("gpt2")


@pytest.mark.parametrize("name", LIGHT)
def test_the_example_runs(name, tok, enc, tmp_path, monkeypatch):
    """It may use the names below, and write to the current folder."""
    monkeypatch.chdir(tmp_path)
    names = {"tok": tok, "enc": enc, "model": small_forest()}
    names |= {"bitmill": bitmill, "np": np, "Path": Path}
    test = doctest.DocTestParser().get_doctest(
        inspect.getdoc(PUBLIC[name]) or "", names, name, "", 0
    )
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0


def test_functions_say_what_they_raise():
    functions = {
        name: value
        for name, value in PUBLIC.items()
        if inspect.isroutine(value) and not isinstance(value, cached_property)
    }
    silent = {name for name, value in functions.items() if "Raises:" not in (value.__doc__ or "")}
    assert silent == RAISE_NOTHING


@pytest.mark.parametrize(
    ("base", "public"), [("EncodeMethods", "Tokenizer"), ("StreamMethods", "DecodeStream")]
)
def test_the_stub_has_the_docstrings_of_the_extension(base, public):
    stub = ast.parse(Path(bitmill.__file__).with_name("_native.pyi").read_text())
    (body,) = (node.body for node in stub.body if getattr(node, "name", "") == base)
    methods = [node for node in body if isinstance(node, ast.FunctionDef)]
    documented = {node.name: ast.get_docstring(node) for node in methods if node.name[0] != "_"}
    names = [name for name in vars(getattr(bitmill._native, base)) if name[0] != "_"]
    assert documented == {
        name: inspect.getdoc(getattr(getattr(bitmill, public), name)) for name in names
    }


def test_the_typed_options_of_prepare_are_the_real_ones():
    typed = {name: kind.__forward_arg__ for name, kind in PrepareOptions.__annotations__.items()}
    assert typed == {field.name: field.type for field in dataclasses.fields(Options)}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("max_len", r"no option 'max_len'; did you mean 'max_length'\?"),
        ("return_offsets", "did you mean 'return_offsets_mapping'"),
        ("zzz", "it has max_length, truncation, "),
    ],
)
def test_an_unknown_option_names_the_near_ones(tok, option, message):
    with pytest.raises(TypeError, match=message):
        tok.prepare("a", **{option: 1})
