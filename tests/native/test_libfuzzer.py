"""Runs fuzz.cpp on a small image of each kind. `make fuzz` builds it and runs this."""

import os
import random
import subprocess
from pathlib import Path

import lightgbm
import pandas as pd
import pytest
import xgboost
from support import added, config, families, load
from support.catboost_models import with_counters
from support.forest import classes, data

from bitmill import forest

FOLDER = Path(__file__).parents[2] / "build/fuzzer"
TEXT = "ab aab <s>Éя 中文, 12 ﬁ\n\n  😀ooo ".encode()


def bpe():
    return load(config(added_tokens=[added("<s>", special=True)]))


def with_pipeline(model, decoder):
    rng = random.Random(0)
    stages = {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [families.precompiled(), families.bert(rng)],
        },
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "decoder": decoder,
    }
    return load(stages | {"model": model(rng, families.sample_words(rng, stages, families.ATOMS))})


def unigram():
    return with_pipeline(families.unigram, {"type": "Metaspace", "replacement": "▁"})


def word_piece():
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return with_pipeline(families.word_piece, decoder)


def labels():
    x, y = data()
    frame = pd.DataFrame(x, columns=list("abcdefg")).astype({"a": "category", "b": str})
    table = lightgbm.Dataset(frame.astype({"b": "category"}), y)
    return forest.load(lightgbm.train({"verbose": -1, "linear_tree": True}, table, 4))


def softmax():
    x, y = data()
    return forest.load(xgboost.XGBClassifier(n_estimators=3).fit(x, classes(y, 3)))


def counters():
    return forest.load(with_counters())


@pytest.mark.parametrize("make", [bpe, unigram, word_piece, labels, softmax, counters])
def test_fuzzer(make):
    """The image, the corpus and any input that fails stay under build/fuzzer."""
    folder, rng = FOLDER / make.__name__, random.Random(0)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    make().save(folder / "image")
    for choice in range(64):
        seed = bytes([choice]) + rng.randbytes(6 * (choice % 8 > 1)) + TEXT * rng.randint(1, 12)
        (folder / "corpus" / f"seed-{choice}").write_bytes(seed)
    limits = [f"-max_total_time={os.environ.get('FUZZ_SECONDS', 10)}", "-timeout=20"]
    done = subprocess.run(
        [FOLDER / "tests/native/fuzz", *limits, "corpus"],
        cwd=folder,
        env=os.environ | {"BITMILL_IMAGE": "image"},
        capture_output=True,
    )
    report = done.stderr.decode(errors="replace")
    (folder / "log").write_text(report)
    assert done.returncode == 0, report[-6000:]
