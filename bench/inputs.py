"""The texts and the vocabularies that a benchmark runs on, and the options that choose them."""

import argparse
import os
import random
import sys
from pathlib import Path

from bitmill import BitmillError
from bitmill.files.byte_order import to_plain_utf8
from tools import texts, vocabularies

TEXTS = {t.__name__: t for t in (texts.english, texts.code, texts.chinese, texts.multilingual)}
_USUAL_TEXTS = ("english", "code", "chinese")
_ONE_OF_EACH_FAMILY = ("llama3", "mistral-v1", "bert-base-uncased", "xlm-roberta-base")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", type=Path, help="plain text files; by default, public text is used"
    )
    parser.add_argument("--text", action="append", choices=TEXTS, help="a public text; repeatable")
    names = ", ".join(vocabularies.NAMES)
    parser.add_argument(
        "-t",
        "--tokenizer",
        action="append",
        help=f"a tokenizer.json, or one of {names}; repeatable",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        choices=range(1, 100),
        metavar="N",
        default=2,
        help="how often to repeat each measurement",
    )


def models(options: argparse.Namespace) -> dict[str, Path]:
    return {name: _model(name) for name in options.tokenizer or _ONE_OF_EACH_FAMILY}


def corpora(options: argparse.Namespace) -> dict[str, list[str]]:
    own = {str(path): own_documents(path) for path in options.files}
    return own | {name: TEXTS[name]() for name in options.text or ([] if own else _USUAL_TEXTS)}


def mixed(corpora: dict[str, list[str]]) -> list[str]:
    documents = [document for corpus in corpora.values() for document in corpus]
    random.Random(0).shuffle(documents)
    return documents


def require_two_cores() -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores == 1:
        sys.exit("batches are timed on two cores, and this process has one")


def own_documents(path: Path) -> list[str]:
    try:
        documents = texts.to_documents([to_plain_utf8(path.read_bytes()).decode()])
    except (OSError, UnicodeDecodeError, BitmillError) as error:
        sys.exit(f"{path}: {error}")
    if sum(map(len, documents)) < 10_000:
        sys.exit(f"{path} is too short to time; use a megabyte or more")
    return documents


def _model(name: str) -> Path:
    if name in vocabularies.NAMES:
        return vocabularies.tokenizer_json(name)
    if not Path(name).is_file():
        sys.exit(f"{name} is neither a file nor one of {', '.join(vocabularies.NAMES)}")
    return Path(name)
