"""How bitmill's objects come back from a pickle.

Pickles are stored data, so every name that one holds must stay importable for good. A model or an
`Encoding` is therefore pickled as an image, with `restore` as the only name beside NumPy's.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from bitmill.errors import UnsupportedError
from bitmill.image.file import read_image

# For each kind of image, the module whose `from_pickle` rebuilds the object.
_RESTORERS = {
    "tokenizer": "bitmill.tokenizer.loading",
    "encoding": "bitmill.tokenizer.encoding",
    "lexicon": "bitmill.tokenizer.lexicon",
    "forest": "bitmill.forest.loading",
    "extended forest": "bitmill.forest.loading",
}

# Modules that have moved since a release named them, and where each of their names is now.
_MOVED = {
    "bitmill.tokenizer.chunks": {"Chunk": "bitmill.tokenizer.cutting.chunks:Chunk"},
    "bitmill.tokenizer.model_inputs": {"Options": "bitmill.tokenizer.inputs.options:Options"},
    "bitmill.tokenizer.pieces": {"Piece": "bitmill.tokenizer.template:TemplateSlot"},
}


def restore(image: bytes, state: dict[str, Any]) -> Any:
    """Rebuild an object from its image, and from the `state` that an image does not hold.

    The image is checked as a saved one is, and compiled again if its tables are outdated.
    """
    sections = read_image(image)
    if (module := _RESTORERS.get(kind := str(sections.get("kind")))) is None:
        raise UnsupportedError(f"this bitmill cannot unpickle a {kind[:40]!r}; upgrade bitmill")
    return import_module(module).from_pickle(sections, state)


class _MovedModule(ModuleType):
    """Stands at a module's old path, and imports the new one only when a name is asked for."""

    def __getattr__(self, name: str) -> Any:
        if (place := _MOVED[self.__name__].get(name)) is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, new_name = place.partition(":")
        return getattr(import_module(module), new_name)


def keep_moved_modules_importable() -> None:
    sys.modules.update({name: _MovedModule(name) for name in _MOVED})
