"""Calls libbitmill through ctypes. The signatures are read from bitmill.h."""

import ctypes
import re
from pathlib import Path
from types import SimpleNamespace

_HEADER = (Path(__file__).parents[2] / "include/bitmill.h").read_text()

# The header's constants, without their prefix: `C.ERROR_INPUT`.
C = SimpleNamespace(**{name: int(n) for name, n in re.findall(r"BITMILL_(\w+) = (\d+)", _HEADER)})


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    @staticmethod
    def of(text):
        data = text.encode() if isinstance(text, str) else text
        made = Text(ctypes.cast(data, ctypes.c_void_p), len(data))
        made.kept = data
        return made

    def __bytes__(self):
        return ctypes.string_at(self.data, self.size)


def text_array(texts):
    made = list(map(Text.of, texts))
    array = (Text * len(made))(*made)
    array.kept = made
    return array


class CError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


_TYPES = {
    "void": None,
    "bitmill_status": ctypes.c_int32,
    "bitmill_text": Text,
    "size_t": ctypes.c_size_t,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "double": ctypes.c_double,
}


def _type(declaration):
    return ctypes.c_void_p if "*" in declaration else _TYPES[declaration.split()[0]]


class Library:
    """`library.vocab_size(handle)` is the plain call of `bitmill_vocab_size`."""

    def __init__(self, path):
        self._loaded = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        declaration = rf"BITMILL_API ([\w *]+?)\s+bitmill_{name}\(([^)]*)\)"
        result, parameters = re.search(declaration, _HEADER).groups()
        function = getattr(self._loaded, f"bitmill_{name}")
        function.restype = _type(result)
        function.argtypes = list(filter(None, map(_type, parameters.split(","))))
        setattr(self, name, function)
        return function

    def call(self, name, *arguments):
        """Make a call whose last argument is the error, and raise that as a CError."""
        error = ctypes.c_void_p(1)
        status = getattr(self, name)(*arguments, ctypes.byref(error))
        assert bool(error) == bool(status)
        assert self.error_status(error) == status
        if status:
            message = ctypes.string_at(self.error_message(error)).decode(errors="replace")
            self.error_free(error)
            raise CError(status, message)

    def make(self, name, *arguments):
        """Make a call whose last two arguments are a handle and the error. Return the handle."""
        handle = ctypes.c_void_p(1)
        try:
            self.call(name, *arguments, ctypes.byref(handle))
        except CError:
            assert not handle
            raise
        return handle
