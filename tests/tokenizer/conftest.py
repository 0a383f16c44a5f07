"""The fixture that compares GGUF files with llama.cpp."""

import pytest
from support.gguf import HAS_LLAMA_TOKENIZE, load_and_compare

import bitmill

_MISSING = pytest.mark.skip(reason="llama-tokenize is not on the PATH")


@pytest.fixture(
    params=["alone", pytest.param("llama-tokenize", marks=() if HAS_LLAMA_TOKENIZE else _MISSING)]
)
def checked(request):
    """A function that loads a GGUF file. A test's second run also compares it with llama.cpp."""
    if request.param == "alone":
        return lambda path, *_atoms: bitmill.load(path)
    return load_and_compare
