"""Turns a model's file into what a peer loads. This runs in the peers' environment."""

import sys
from pathlib import Path


def compiled_lignum(model: Path, target: Path) -> None:
    import lignum

    lignum.load(str(model)).compile(library=target, work_dir=target.parent)


def lleaves(model: Path, target: Path) -> None:
    import lleaves

    lleaves.Model(str(model)).compile(str(target), raw_score=True, fcodemodel="small")


def onnxruntime(model: Path, target: Path) -> None:
    if model.suffix == ".cbm":
        import catboost

        catboost.CatBoostRegressor().load_model(str(model)).save_model(str(target), format="onnx")
        return

    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    if model.suffix == ".txt":
        booster = lightgbm.Booster(model_file=model)
        convert, features = onnxmltools.convert_lightgbm, booster.num_feature()
    else:
        booster = xgboost.Booster(model_file=model)
        convert, features = onnxmltools.convert_xgboost, booster.num_features()
    graph = convert(booster, initial_types=[("features", FloatTensorType([None, features]))])
    target.write_bytes(graph.SerializeToString())


COMPILERS = {each.__name__: each for each in (compiled_lignum, lleaves, onnxruntime)}

if __name__ == "__main__":
    COMPILERS[sys.argv[1]](*map(Path, sys.argv[2:]))
