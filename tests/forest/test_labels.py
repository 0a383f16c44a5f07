"""Labels whose columns LightGBM's file leaves open, and the notes of `bitmill score`."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from click.testing import CliRunner
from support.forest import same_bits

from bitmill import InputError, forest
from bitmill.cli import commands

CODES = np.random.default_rng(0).integers(4, size=(3, 400))
Y = CODES[0] % 2 + CODES[1] ** 2 + 20 * (CODES[2] == 1.0)
SHOPS, WORDS = [11, 25, 37, 40], ["None", "low", "high", "NA"]


def labelled(column, labels, ordered=False):
    return pd.Categorical.from_codes(CODES[column], labels, ordered)


def train(frame, **options):
    table = lightgbm.Dataset(frame, Y, **options)
    return lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5}, table, 4)


@pytest.fixture
def score(tmp_path, monkeypatch):
    """Returns the scores and the notes."""
    monkeypatch.chdir(tmp_path)

    def score(booster, content, *options):
        booster.save_model("model.json")
        Path("data").write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["score", "model.json", "data", *options]
        done = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        return np.array(done.stdout.split(), float), done.stderr

    return score


FRAMES = {
    "beside a column like their codes": {"shop": labelled(0, SHOPS), "quarter": CODES[1]},
    "after it": {"quarter": CODES[1], "shop": labelled(0, SHOPS)},
    "from 1": {"shop": labelled(0, [1, 2, 3, 4]), "quarter": CODES[1]},
    "equal to their codes": {"shop": labelled(0, range(4)), "quarter": CODES[1]},
    "fractions": {"rate": labelled(0, [0.5, 1.0, 1.5, 2.25]), "quarter": CODES[1]},
    "truths": {"new": pd.Categorical(CODES[0] % 2 == 1), "flag": CODES[1] % 2},
    "with words": {"kind": labelled(2, WORDS), "quarter": CODES[1], "shop": labelled(0, SHOPS)},
    "unused": {"shop": pd.Categorical([11] * 400, SHOPS), "quarter": CODES[1]},
    "ordered": {"quarter": CODES[1], "size": labelled(0, SHOPS, True)},
    "ordered and long": {"quarter": CODES[1], "id": labelled(0, 2**62 + np.arange(4), True)},
    "ordered and partly seen": {"size": labelled(0, [*SHOPS, 50], True), "quarter": CODES[1]},
    "ordered words": {
        "grade": labelled(2, WORDS, True),
        "quarter": CODES[1],
        "shop": labelled(0, SHOPS),
    },
}


@pytest.mark.parametrize("name", FRAMES)
def test_labels_in_a_file(name, score):
    frame = pd.DataFrame(FRAMES[name])
    booster = train(frame)
    for content in (frame.to_csv(index=False), frame.to_parquet()):
        scores, notes = score(booster, content)
        same_bits(scores, booster.predict(frame))
        assert not notes


def test_one_request_with_a_number_as_its_label():
    frame = pd.DataFrame(FRAMES["after it"])
    booster, rows = train(frame), frame[frame.shop == 25]
    for candidates in (rows[["quarter"]], rows[["quarter"]].to_numpy()):
        scores = forest.load(booster).predict_candidates({"shop": 25}, candidates)
        same_bits(scores, booster.predict(rows))


def test_rows_that_suit_either_column(score):
    frame = pd.DataFrame(FRAMES["from 1"])
    booster, rows = train(frame), frame[(frame.shop == 2) & (frame.quarter == 1)]
    with pytest.warns(UserWarning, match="suit both 'shop' and 'quarter'"):
        same_bits(score(booster, rows.to_csv())[0], booster.predict(rows))
    same_bits(score(booster, rows.to_csv(), "--categorical", "shop")[0], booster.predict(rows))


def test_rows_that_speak_against_the_likelier_column(score):
    frame = pd.DataFrame({"id": CODES[1], "size": labelled(0, SHOPS, True)})
    booster = train(frame, categorical_feature=["id"])
    with pytest.raises(InputError, match=r"does not say which.*--categorical"):
        score(booster, frame.to_csv())
    same_bits(score(booster, frame.to_csv(), "--categorical", "size")[0], booster.predict(frame))
    for names, cause in [(["other"], "not a feature"), (["id", "size"], "has labels for 1")]:
        with pytest.raises(InputError, match=cause):
            score(booster, frame.to_csv(), *(f"--categorical={name}" for name in names))


def test_labels_that_match_none_are_noted(score):
    frame = pd.DataFrame(FRAMES["with words"])
    booster = train(frame)
    rows = pd.DataFrame(
        {"kind": ["LOW", "LOW", "low", None], "quarter": 1, "shop": [11, 12, 25, 25]}
    )
    expected = booster.predict(
        rows.assign(
            kind=pd.Categorical([None, None, "low", None], WORDS),
            shop=pd.Categorical([11, None, 25, 25], SHOPS),
        )
    )
    for content in (rows.to_csv(), rows.to_parquet()):
        scores, notes = score(booster, content)
        same_bits(scores, expected)
        words, numbers = notes.splitlines()
        assert "'kind': scored as missing in 2 rows" in words
        assert "('LOW')" in words
        assert "'shop': scored as missing in 1 row," in numbers
        assert "(12)" in numbers


def test_words_among_numbers_take_no_other_columns_labels(score):
    frame = pd.DataFrame({"level": labelled(0, WORDS), "price": Y})
    booster, faulty = train(frame), frame.assign(level=None, price="$5")
    cause = r"'price': row 0 holds '\$5', and the model needs a number"
    with pytest.raises(InputError, match=cause):
        forest.load(booster).predict(faulty)
    with pytest.raises(InputError, match=cause):
        score(booster, faulty.to_csv())


def test_known_words_overrule_the_likelier_column(score):
    frame = pd.DataFrame({"shop": CODES[0], "level": labelled(1, WORDS, ordered=True)})
    booster = train(frame, categorical_feature=["shop"])
    same_bits(forest.load(booster).predict(frame.astype({"level": str})), booster.predict(frame))
    scores, _ = score(booster, frame.to_csv(), "--categorical", "level")
    same_bits(scores, booster.predict(frame))


def test_a_model_that_stores_no_labels(score):
    names = {"feature_names": ["shop", "a", "b"], "feature_types": ["c", "q", "q"]}
    table = xgboost.DMatrix(CODES.T, Y, enable_categorical=True, **names)
    booster = xgboost.train({"nthread": 1}, table, 3)
    frame = pd.DataFrame(CODES.T, columns=names["feature_names"])
    scores, notes = score(booster, frame.to_csv())
    assert scores.tolist() == booster.predict(table).tolist()
    assert "no labels for 'shop', so the numbers there were read as the codes" in notes
    with pytest.raises(InputError, match="'shop': it holds labels, and the model stores none"):
        score(booster, frame.assign(shop="north").to_csv())


def test_the_best_iteration_and_columns_with_several_levels(score):
    frame = pd.DataFrame(CODES.T, columns=pd.MultiIndex.from_product([["size"], list("abc")]))
    table = xgboost.DMatrix(frame, Y)
    booster, content = xgboost.train({"nthread": 1}, table, 5), frame.to_parquet()
    assert not score(booster, content)[1]
    booster.best_iteration = 1
    scores, notes = score(booster, content)
    assert scores.tolist() == booster.predict(table).tolist()
    assert "--iterations best stops after 2" in notes
    scores, notes = score(booster, content, "--iterations", "best")
    assert (scores.tolist(), notes) == (booster[:2].predict(table).tolist(), "")
    assert "'worst' is neither" in score(booster, content, "--iterations", "worst")[1]
    with pytest.raises(InputError, match="--categorical is for LightGBM"):
        score(booster, content, "--categorical", "size a")
