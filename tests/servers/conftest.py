"""Models and texts for the tests of both servers."""

import json
import random

import pytest

from tools import front_ends, texts

EMOJI = [
    "🦜",
    "👨‍👩‍👧‍👦",
    "🇺🇦",
    "𠀀𐐀",
    "e\u0301",
    "  \n\n",
    "<s>",
    "</s>",
    "<|im_end|>",
    "<|im_start|>",
]
LANGUAGES = ["de", "ru", "zh_Hans", "ja", "ko", "hi", "ar", "th", "el", "ka"]


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore")  # the servers cause many as they load


@pytest.fixture(scope="session", params=["smollm2", "mistral-v1"])
def model(request, tmp_path_factory):
    """A byte-level BPE, and a SentencePiece-style BPE that falls back to bytes."""
    return front_ends.write_model(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="session")
def model_with_dropout(tmp_path_factory):
    """Its ids are random, so bitmill cannot run it."""
    folder = front_ends.write_model("smollm2", tmp_path_factory.mktemp("dropout"))
    config = json.loads((folder / "tokenizer.json").read_text())
    config["model"]["dropout"] = 1e-9
    (folder / "tokenizer.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def passages():
    """One for each language, with emoji and special tokens between its lines."""
    rng, translations = random.Random(0), texts.translations()
    lines = (translations[language][:3000].splitlines() for language in LANGUAGES)
    return ["".join(f"{line} {rng.choice(EMOJI)}" for line in each) for each in lines]


@pytest.fixture(scope="session")
def chats(passages):
    """A chat in all the scripts, one in each, and one too short for bitmill to repay a call."""
    turns = [{"role": ("user", "assistant")[n % 2], "content": p} for n, p in enumerate(passages)]
    alone = ([{"role": "user", "content": text}] for text in [*passages, "Hi"])
    return [turns[:-1], *alone]
