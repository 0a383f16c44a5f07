"""Runs each recipe of docs/integrations.md, and compares its result with the library's own."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.integrations import HEAVY_MODULES, contents
from transformers import AutoTokenizer

import bitmill
from tools import texts as public_texts
from tools.downloads import from_hub

PAGE = (Path(__file__).parents[2] / "docs/integrations.md").read_text(encoding="utf-8")
OPENING, *_PARTS = re.split(r"(?m)^## (.*)\n", PAGE)
SECTIONS = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def run(text, names):
    """Run the examples in a text, and return the names that they leave."""
    test = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
    return test.globs


def python_of(section):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", section))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def recipe(request):
    """The names after the section that the test is named for, run on more texts than the page's."""
    names = run(python_of(OPENING), {})
    translations = public_texts.translations()
    names["texts"] += [translations[code][:1500] for code in ("ar", "de", "hi", "ja", "vi")]
    (title,) = (title for title in SECTIONS if name_of_test(title) == request.node.name)
    return SimpleNamespace(**run(python_of(SECTIONS[title]), names))


def name_of_test(title):
    return "test_" + re.sub(r"\W", "_", title.lower())


def test_every_recipe_has_a_test():
    titles = [title for title, section in SECTIONS.items() if python_of(section)]
    assert set(map(name_of_test, titles)) <= globals().keys()


def test_the_page_names_the_pinned_versions():
    listed = re.findall(r"\d+\.\d+\.\d+", OPENING)
    pinned = re.findall(r"==(.*)", Path(__file__).with_name("requirements.txt").read_text())
    assert listed
    assert set(listed) <= set(pinned)


@pytest.mark.parametrize("name", HEAVY_MODULES)
def test_the_docstrings(name):
    module = import_module(name)
    for member in module.__all__:
        run(inspect.getdoc(getattr(module, member)), {"tok": bitmill.load("openai-community/gpt2")})


def test_structured_output(recipe):
    from llguidance.hf import from_tokenizer

    own = from_tokenizer(AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"))
    matcher = recipe.LLMatcher(own, recipe.LLMatcher.grammar_from_regex("sí|no"))
    recipe.matcher.reset()
    assert recipe.matcher.compute_bitmask() == matcher.compute_bitmask()


def test_sentence_transformers(recipe):
    plain = recipe.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    assert type(plain.tokenizer) in type(recipe.model.tokenizer).__bases__
    assert np.array_equal(recipe.vectors, plain.encode(recipe.texts))


def test_onnx_runtime(recipe):
    from sentence_transformers import SentenceTransformer

    tokenizer = AutoTokenizer.from_pretrained(recipe.name)
    inputs = tokenizer(recipe.texts, padding=True, truncation=True, max_length=256)
    assert {name: matrix.tolist() for name, matrix in recipe.inputs.items()} == dict(inputs)
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(recipe.texts)
    np.testing.assert_allclose(recipe.vectors, vectors, atol=1e-4)


def test_datasets(recipe):
    ids = AutoTokenizer.from_pretrained("openai-community/gpt2")(recipe.texts)["input_ids"]
    assert list(recipe.dataset["input_ids"]) == ids


def test_trl(recipe):
    fast = recipe.trainer
    plain = recipe.SFTTrainer(
        fast.model, fast.args, train_dataset=recipe.Dataset.from_dict({"messages": recipe.chats})
    )
    assert type(plain.processing_class) in type(fast.processing_class).__bases__
    assert fast.train_dataset.to_list() == plain.train_dataset.to_list()


def test_langchain(recipe):
    plain = recipe.RecursiveCharacterTextSplitter.from_huggingface_tokenizer(
        AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"),
        chunk_size=14,
        chunk_overlap=0,
    )
    assert recipe.documents == plain.create_documents(recipe.texts)


def test_llamaindex(recipe):
    from llama_index.core import Settings

    tokenize = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased").tokenize
    plain = recipe.SentenceSplitter(chunk_size=64, chunk_overlap=0, tokenizer=tokenize)
    parts = plain.split_texts(recipe.texts)
    assert [node.text for node in recipe.nodes] == parts
    Settings.tokenizer = recipe.encode
    assert (
        recipe.SentenceSplitter(chunk_size=64, chunk_overlap=0).split_texts(recipe.texts) == parts
    )


def test_chonkie(recipe):
    def facts(chunks):
        return [(c.text, c.start_index, c.end_index, c.token_count) for c in chunks]

    plain = recipe.RecursiveChunker(AutoTokenizer.from_pretrained("openai-community/gpt2"), 64)
    assert facts(recipe.chunks) == facts(chunk for text in recipe.texts for chunk in plain(text))


def test_datatrove(recipe):
    step = recipe.DocumentTokenizer(
        "plain", "openai-community/gpt2", eos_token="<|endoftext|>", seed=0
    )
    recipe.LocalPipelineExecutor([recipe.documents, step], logging_dir="plain logs").run()
    assert contents(Path("tokens")) == contents(Path("plain"))
