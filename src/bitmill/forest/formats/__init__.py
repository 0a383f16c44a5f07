"""Passes a file or an object to its library's reader. Only the readers know a format's quirks."""

import re
from typing import Any

from bitmill.errors import FormatError, UnsupportedError
from bitmill.files.byte_order import to_plain_utf8
from bitmill.files.model_files import refuse_pointer
from bitmill.forest.formats import catboost, lightgbm, sklearn, treelite, xgboost
from bitmill.forest.spec import Spec

_REFUSED = {
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]": (
        "this is a pickle, which can run code; unpickle it yourself and pass the object"
    ),
    rb"\x1f\x8b|PK\x03\x04": "this is a compressed archive; decompress it first",
    rb"binf": "XGBoost's old binary format is not supported; save the model as .json or .ubj",
}
_DUMPS = {
    rb'\s*\{\s*"name"\s*:\s*"tree"': "this is LightGBM's dump_model; write it with save_model",
    rb'\s*(\[\s*\{\s*"nodeid"|booster\[0\])': "this is XGBoost's dump_model; use save_model",
}
_CATBOOST_EXPORTS = {
    rb'\s*\{\s*"(ctr_data|features_info|model_info)"': "JSON",
    rb"\x08.\x12\x08CatBoost": "ONNX",
    rb"(?s)<\?xml.{,999}CatBoost": "PMML",
    rb"(?s).{,9999}(class catboost_model|struct CatboostModel|CatboostCPPExport)": "source code",
}
_BINARY_XGBOOST = rb"\{[LlIUi]"
_TREELITE = rb"(?s)[\x03-\x09]\0\0\0.\0\0\0.\0\0\0"  # three parts of a version


def is_model(head: bytes) -> bool:
    """Whether a file that begins so is for `read_file` to read or refuse, and not a tokenizer's."""
    binary = (re.escape(catboost.MAGIC), _BINARY_XGBOOST, _TREELITE, rb"binf|\x80[\x02-\x05]")
    if any(re.match(signature, head) for signature in binary):
        return True
    # Only ASCII matters here, so this reads UTF-16 too, wherever it was cut.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    models = (rb"\s*tree\s+\w+=", rb'(?s)\s*\{.*"learner"\s*:\s*\{')
    return any(re.match(signature, text) for signature in (*models, *_DUMPS, *_CATBOOST_EXPORTS))


def read_file(data: bytes) -> Spec:
    if data.startswith(catboost.MAGIC):
        return catboost.read_cbm(data)
    if re.match(_BINARY_XGBOOST, data):
        return xgboost.read_ubjson(data)
    if re.match(_TREELITE, data):
        return treelite.read_checkpoint(data)
    for signature, cause in (_REFUSED | _DUMPS).items():
        if re.match(signature, data):
            raise UnsupportedError(cause)
    _refuse_catboost_export(data)
    data = to_plain_utf8(data).lstrip()
    if re.match(rb"tree\s", data):
        return lightgbm.read_text(data)
    if data.startswith(b"{"):
        return xgboost.read_json(data)
    refuse_pointer(data)
    if not data:
        raise FormatError("the file is empty")
    raise FormatError(
        f"the format is unknown (the file begins {data[:24]!r}); expected a model of LightGBM, "
        "XGBoost, CatBoost or Treelite, or a compiled image"
    )


def _refuse_catboost_export(data: bytes) -> None:
    for signature, kind in _CATBOOST_EXPORTS.items():
        if re.match(signature, data):
            raise UnsupportedError(
                f'CatBoost\'s export as {kind} is not supported; save the model with format="cbm"'
            )


def read_object(model: Any) -> Spec:
    """Read a fitted model.

    scikit-learn is tried last, since LightGBM's and XGBoost's estimators derive from its classes.
    """
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    for reader in (catboost, lightgbm, xgboost, treelite, sklearn):
        if reader.__name__.rpartition(".")[2] in libraries:
            spec: Spec = reader.read_object(model)
            return spec
    raise TypeError(
        "source must be a path, or a model of LightGBM, XGBoost, CatBoost, scikit-learn or "
        f"Treelite, not {type(model).__name__}"
    )
