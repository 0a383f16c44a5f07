"""Models of other releases than the installed ones, and the warning about those not tested."""

import json
import lzma
import pickle
import re
import struct
import subprocess
import sys
from functools import cache

import lightgbm
import numpy as np
import pytest
import sklearn
import treelite
from sklearn import ensemble, tree
from support.forest import close, data, same_bits

from bitmill import FormatError, UnsupportedError, forest
from bitmill.forest.formats import sklearn as sklearn_reader
from bitmill.image.file import read_image, write_image
from tools.release_models import FOLDER, as_frame

RELEASES = sorted(path.name.removesuffix(".json.xz") for path in FOLDER.glob("*.json.xz"))


@cache
def stored(release):
    return json.loads(lzma.decompress((FOLDER / f"{release}.json.xz").read_bytes()))


def text_of(release, name):
    return stored(release)["models"][name]["file"]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "model").write_text(text)
        return forest.load(tmp_path / "model")

    return load


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_gives_its_own_scores_without_a_warning(release, load, tmp_path):
    x = np.array(stored(release)["rows"])
    for name, right in stored(release)["models"].items():
        load(right["file"]).save(tmp_path / "image")
        model, rows = forest.load(tmp_path / "image"), as_frame(x) if name == "frame" else x
        raw, scores = model.predict(rows, raw=True), model.predict(rows)
        if name == "expectiles":  # their last bits depend on the C library
            np.testing.assert_allclose(raw, right["raw"], atol=1e-6)
            np.testing.assert_allclose(scores, right["scores"], atol=1e-6)
        else:
            same_bits(raw, np.array(right["raw"], raw.dtype))
            close(scores, np.array(right["scores"], raw.dtype))


@pytest.mark.parametrize("release", ["xgboost-3.3.0", "xgboost-3.4.1"])
def test_the_stored_quantiles_cross(release):
    assert (np.diff(stored(release)["models"]["quantiles"]["raw"]) < 0).any()


def test_the_stored_log1p_reaches_both_limits():
    raw = stored("xgboost-3.5.0")["models"]["log1p at its limits"]["raw"]
    assert min(raw) < -20 < 89 < max(raw)


def test_a_pickle_of_the_first_release_of_bitmill():
    model = pickle.loads(lzma.decompress((FOLDER / "forest-1.pickle.xz").read_bytes()))
    source = stored("xgboost-3.4.1")
    assert (
        model.predict(as_frame(np.array(source["rows"]))).tolist()
        == source["models"]["frame"]["scores"]
    )
    assert "6 of 6" in model.describe()


def test_an_old_lightgbm_file_that_is_cut_short(load):
    text = text_of("lightgbm-2.1.2", "regression")
    assert "end of trees" not in text
    for end in ("Tree=3", "shrinkage", "feature importances"):
        with pytest.raises(FormatError, match="truncated"):
            load(text[: text.rindex(end)])
    with pytest.raises(UnsupportedError, match=r"older than LightGBM 2\.0\.12"):
        load(text.replace("version=v2\n", ""))


@pytest.mark.parametrize(
    ("pattern", "replacement", "doubt"),
    [
        (r'"version":\[3,4', '"version":[3,99', "XGBoost 3.99, and bitmill is tested up to 3."),
        (r'"version":\[3,4', '"version":[40,0', "XGBoost 40.0"),
        (r'"version":\[3,4', '"version":[1,6', "not as the release that wrote it"),
        ('"version"', '"new":1,"version"', "'new'"),
        ('"tree_info"', '"scales":[],"tree_info"', "'model.scales'"),
        ('"id":5', '"id":5,"slopes":[]', "'trees.slopes'"),
        ('"num_target"', '"clip":"1","num_target"', "'learner_model_param.clip'"),
        ('"scale_pos_weight"', '"link":"x","scale_pos_weight"', "'reg_loss_param.link'"),
    ],
)
def test_doubts_about_xgboost(pattern, replacement, doubt, load):
    text = text_of("xgboost-3.4.1", "frame")
    with pytest.warns(UserWarning, match=f"model: .*{re.escape(doubt)}") as caught:
        model = load(re.sub(pattern, replacement, text))
    assert [warning.filename for warning in caught] == [__file__]
    same_bits(model.predict([[1, 2, 3]]), load(text).predict([[1, 2, 3]]))


def test_a_layout_that_cannot_be_read_is_blamed_on_its_release(load):
    text = text_of("xgboost-3.4.1", "frame").replace("[3,4,1]", "[9,0,0]")
    with pytest.raises(FormatError, match=r"lacks 'left_children'.*XGBoost 9\.0.*'trees\.lefts'"):
        load(text.replace("left_children", "lefts"))


def test_a_patch_release_and_a_users_attributes_raise_no_doubt(load):
    text = text_of("xgboost-3.5.0", "frame")
    changed = text.replace("[3,5,0]", "[3,5,9]").replace('"attributes":{', '"attributes":{"a":"b"')
    assert len(changed) > len(text)
    assert load(changed).describe() == load(text).describe()


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("version=v3", "version=v5", "its format is 'v5'"),
        ("version=v3", "version=v2", "random forest of LightGBM 2.2"),
        ("label_index", "offset=1\nlabel_index", "'offset'"),
        ("Tree=2\n", "Tree=2\nleaf_scale=2\n", "'leaf_scale'"),
        ("sigmoid:1", "sigmoid:1 clip:3", "'clip:3'"),
        ("pandas_categorical:", "arrow_categorical:", "'arrow_categorical'"),
    ],
)
def test_doubts_about_lightgbm(old, new, doubt, load):
    with pytest.warns(UserWarning, match=doubt):
        load(text_of("lightgbm-3.3.5", "random forest").replace(old, new))


def test_a_new_kind_of_split_in_lightgbm_is_refused(load):
    text = text_of("lightgbm-3.3.5", "regression")
    with pytest.raises(UnsupportedError, match="decision type 18"):
        load(re.sub(r"decision_type=\d+", "decision_type=18", text))


def test_doubts_about_objects(monkeypatch):
    x, y = data(rows=60)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, y), 1)
    estimators = tree.DecisionTreeRegressor(), ensemble.HistGradientBoostingRegressor(max_iter=1)
    for library, model in [(lightgbm, booster), (sklearn, estimators[0].fit(x, y))]:
        with monkeypatch.context() as patch:
            patch.setattr(library, "__version__", "12.3.dev0")
            with pytest.warns(UserWarning, match=r"object: it comes from \S+ 12\.3"):
                forest.load(model)
    for estimator, known in zip(
        estimators, ("_NODE_FIELDS", "_HISTOGRAM_NODE_FIELDS"), strict=True
    ):
        fewer = getattr(sklearn_reader, known).replace("missing_go_to_left", "")
        monkeypatch.setattr(sklearn_reader, known, fewer)
        with pytest.warns(UserWarning, match="'missing_go_to_left'"):
            forest.load(estimator.fit(x, y))


@pytest.mark.measures_memory
def test_doubts_about_a_treelite_checkpoint(tmp_path):
    saved = treelite.sklearn.import_model(ensemble.RandomForestRegressor(1).fit(*data(rows=9)))
    content = saved.serialize_bytes()
    (tmp_path / "model").write_bytes(content[:4] + struct.pack("<i", 99) + content[8:])
    with pytest.warns(UserWarning, match=r"Treelite 4\.99"):
        forest.load(tmp_path / "model")


def test_an_image_keeps_the_doubts_about_its_source_and_may_raise_its_own(load, tmp_path):
    text, path = text_of("lightgbm-3.3.5", "regression"), tmp_path / "image"
    with pytest.warns(UserWarning, match="v5"):
        load(text.replace("version=v3", "version=v5")).save(path)
    with pytest.warns(UserWarning, match="image: its format is 'v5'"):
        forest.load(path)
    load(text).save(path)
    sections = read_image(path.read_bytes())
    sections["spec"]["output"]["scale"] = 2
    write_image(path, sections)
    with pytest.warns(UserWarning, match="'scale'"):
        forest.load(path)


def test_the_command_shows_a_warning_as_one_plain_line(tmp_path):
    text = text_of("lightgbm-3.3.5", "regression").replace("label_index", "\x1b[2J=1\nlabel_index")
    (tmp_path / "model").write_text(text)
    command = [sys.executable, "-m", "bitmill", "score", "model", "-"]
    done = subprocess.run(command, input="1,2,3\n", capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, len(done.stdout.split())) == (0, 1)
    assert done.stderr == (
        "bitmill: warning: model: it has fields that bitmill does not know ('\\x1b[2J'). "
        "Its scores may be wrong, so compare them with LightGBM's own\n"
    )
