"""Each library's public calls for raw scores on one thread, with each input type that may suit it.

The peers import this in an environment without bitmill.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.forest.inputs import Rows, arrow, doubles, features_data, lists, objects, singles


class Model(NamedTuple):
    path: str
    hashed: Sequence[int] = ()  # CatBoost's categorical columns, whose ids cannot be floats
    compiled: str | None = None


class Call(NamedTuple):
    prepare: Callable[[Rows], Any]  # not timed
    predict: Callable[[Any], Any]


def _calls(predict: Callable[[Any], Any], model: Model) -> list[Call]:
    if model.hashed:
        forms = (objects, lists, arrow)
        return [Call(partial(form, categories=model.hashed), predict) for form in forms]
    return [Call(doubles, predict), Call(singles, predict)]


def bitmill(model: Model) -> list[Call]:
    from bitmill import forest

    predict = forest.load(model.path).predict
    return _calls(lambda x: predict(x, raw=True, threads=1), model)


def lightgbm(model: Model) -> list[Call]:
    from lightgbm import Booster

    predict = Booster(model_file=model.path).predict
    return [Call(doubles, lambda x: predict(x, raw_score=True, num_threads=1))]


def xgboost(model: Model) -> list[Call]:
    from xgboost import Booster

    predict = Booster({"nthread": 1}, model_file=model.path).inplace_predict
    return _calls(lambda x: predict(x, predict_type="margin", validate_features=False), model)


def catboost(model: Model) -> list[Call]:
    from catboost import CatBoost

    predict = partial(CatBoost().load_model(model.path).predict, thread_count=1)
    forms = [partial(form, categories=model.hashed) for form in (features_data, lists)]
    if not model.hashed:
        forms += [singles, partial(np.asfortranarray, dtype=np.float32)]
    return [Call(form, predict) for form in forms]


def lignum(model: Model) -> list[Call]:
    from lignum import load

    def calls(binned: bool) -> list[Call]:
        predict = load(model.path, binned=binned, compiled=model.compiled).predict
        return _calls(lambda x: predict(x, raw_score=True, n_jobs=1), model)

    # It converts singles to doubles, and only its interpreter works without bins.
    every = calls(True) if model.compiled else calls(True) + calls(False)
    return [call for call in every if call.prepare is not singles]


compiled_lignum = lignum


def onnxruntime(model: Model) -> list[Call]:
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = InferenceSession(model.compiled, options, ["CPUExecutionProvider"])
    name, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    return [Call(lambda rows: {name: singles(rows)}, lambda x: session.run(outputs, x)[0])]


def lleaves(model: Model) -> list[Call]:
    import lleaves

    loaded = lleaves.Model(model.path)
    loaded.compile(model.compiled, raw_score=True, fcodemodel="small")
    return [Call(doubles, lambda x: loaded.predict(x, n_jobs=1))]
