"""A tokenizer of the C interface, whose results are plain Python values."""

import ctypes
import weakref
from contextlib import contextmanager
from itertools import pairwise

from support.c_library import Text, text_array


def _ids(ids):
    return (ctypes.c_uint32 * len(ids))(*ids), len(ids)


def _read(address, item, count):
    assert address
    return (item * count).from_address(address)[:]


def _present(number):
    return None if number == -1 else number


class CTokenizer:
    def __init__(self, library, source):
        """Open a path, or the bytes of an image."""
        self._c = library
        if isinstance(source, bytes):
            self.handle = library.make("tokenizer_from_memory", source, len(source))
        else:
            self.handle = library.make("tokenizer_open", str(source).encode())
        weakref.finalize(self, library.tokenizer_free, self.handle)

    def encode(self, text, flags=0):
        return self._rows(self._c.make("encode", self.handle, Text.of(text), flags))

    def encode_batch(self, texts, flags=0, threads=0):
        arguments = text_array(texts), len(texts), flags, threads
        return self._rows(self._c.make("encode_batch", self.handle, *arguments))

    def _rows(self, batch):
        """Each text's ids, and each text's offsets or None."""
        c, count = self._c, self._c.batch_id_count(batch)
        starts = _read(c.batch_starts(batch), ctypes.c_uint64, c.batch_text_count(batch) + 1)
        ids, offsets = _read(c.batch_ids(batch), ctypes.c_uint32, count), None
        if address := c.batch_offsets(batch):
            pairs = list(map(list, _read(address, ctypes.c_uint64 * 2, count)))
            offsets = [pairs[begin:end] for begin, end in pairwise(starts)]
        c.batch_free(batch)
        return [ids[begin:end] for begin, end in pairwise(starts)], offsets

    def count(self, texts, flags=0, threads=0):
        counts = (ctypes.c_uint64 * len(texts))()
        self._c.call("count", self.handle, text_array(texts), len(texts), flags, threads, counts)
        return counts[:]

    def _string(self, name, *arguments):
        if not (string := self._c.make(name, self.handle, *arguments)):
            return None
        data = ctypes.string_at(self._c.string_data(string), self._c.string_size(string) + 1)
        self._c.string_free(string)
        assert data[-1] == 0
        return data[:-1]

    def decode(self, ids, flags=0):
        return self._string("decode", *_ids(ids), flags).decode()

    @contextmanager
    def stream(self, prompt=(), stops=(), flags=0):
        """Yield a function that pushes an id, or flushes for None. It returns the text and stop."""
        arguments = *_ids(prompt), text_array(stops), len(stops), flags
        stream = self._c.make("stream_new", self.handle, *arguments)

        def step(number):
            text = Text()
            if number is None:
                self._c.call("stream_flush", stream, ctypes.byref(text))
            else:
                self._c.call("stream_push", stream, number, ctypes.byref(text))
            return bytes(text).decode(), [None, *stops][self._c.stream_stopped(stream)]

        try:
            yield step
        finally:
            self._c.stream_free(stream)

    def facts(self):
        names = "vocab_size", "bos_id", "eos_id", "pad_id"
        return tuple(_present(getattr(self._c, name)(self.handle)) for name in names)

    def token_to_id(self, token):
        found = ctypes.c_int64()
        self._c.call("token_to_id", self.handle, Text.of(token), ctypes.byref(found))
        return _present(found.value)

    def id_to_token(self, number):
        token = self._string("id_to_token", number)
        return None if token is None else token.decode()

    def token_bytes(self, number):
        return self._string("token_bytes", number)
