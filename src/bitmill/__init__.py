"""Exact tokenizers and tree ensembles. Start with `bitmill.load` or `bitmill.forest.load`.

The names in `__all__` are the public interface. The modules behind them are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bitmill import pickles, runtime  # noqa: F401 - with `cache`, all that a load needs but NumPy
from bitmill.errors import BitmillError, FormatError, InputError, LimitError, UnsupportedError
from bitmill.image import cache  # noqa: F401

if TYPE_CHECKING:
    from bitmill import corpus, forest
    from bitmill.tokenizer.batch import Batch
    from bitmill.tokenizer.cutting.chunks import Chunk
    from bitmill.tokenizer.cutting.stream import EncodeStream
    from bitmill.tokenizer.decoding.stream import DecodeStream
    from bitmill.tokenizer.encoding import Encoding
    from bitmill.tokenizer.loading import load
    from bitmill.tokenizer.tokenizer import Tokenizer
    from bitmill.training.bpe import train_bpe
    from bitmill.training.trainer import train

__all__ = [
    "Batch",
    "BitmillError",
    "Chunk",
    "DecodeStream",
    "EncodeStream",
    "Encoding",
    "FormatError",
    "InputError",
    "LimitError",
    "Tokenizer",
    "UnsupportedError",
    "corpus",
    "forest",
    "load",
    "train",
    "train_bpe",
]

# These need NumPy, which takes longer to import than all of bitmill.
_LAZY = {
    "Batch": "tokenizer.batch",
    "Chunk": "tokenizer.cutting.chunks",
    "DecodeStream": "tokenizer.decoding.stream",
    "EncodeStream": "tokenizer.cutting.stream",
    "Encoding": "tokenizer.encoding",
    "Tokenizer": "tokenizer.tokenizer",
    "load": "tokenizer.loading",
    "train": "training.trainer",
    "train_bpe": "training.bpe",
}

pickles.keep_moved_modules_importable()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("corpus", "forest"):
            return import_module(f"{__name__}.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
