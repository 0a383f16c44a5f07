from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

_Arrays: TypeAlias = Mapping[str, NDArray[Any]]
_U8: TypeAlias = NDArray[np.uint8]
_U32: TypeAlias = NDArray[np.uint32]
_I64: TypeAlias = NDArray[np.int64]

def instruction_sets() -> list[str]: ...
def pack_texts(texts: list[str], /) -> tuple[_U8, _U32]: ...
def unpack_texts(data: _U8, starts: _U32, /) -> list[str]: ...
def find_entries(data: _U8, starts: _U32, keys: Sequence[tuple[_U8, _U32]], /) -> list[_U32]: ...
def read_json_ids(json: _U8, most: int, /) -> tuple[tuple[_U8, _U32], _U32] | None: ...
def read_json_scores(
    json: _U8, most: int, /
) -> tuple[tuple[_U8, _U32], NDArray[np.float64]] | None: ...
def read_json_merges(json: _U8, most: int, /) -> tuple[_U8, _U32] | None: ...
def are_texts(data: _U8, starts: _U32, /) -> bool: ...
def count_characters(data: _U8, starts: _U32, /) -> _U32: ...
def write_spaces(data: _U8, starts: _U32, marker: _U8, /) -> tuple[tuple[_U8, _U32], _U32, _U8]: ...
def unspell(data: _U8, starts: _U32, alphabet: _U32, /) -> tuple[tuple[_U8, _U32], _U8]: ...
def find_joints(
    data: _U8, starts: _U32, only_wide: bool, multiplier: int, least_bits: int, most_bits: int, /
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint64]]: ...
def find_last_merges(
    data: _U8, starts: _U32, results: _U32, lefts: _U32, rights: _U32, /
) -> tuple[_U32, _U32, _U32]: ...
def build_pair_table(
    lefts: _U32, rights: _U32, merged: _U32, /
) -> tuple[NDArray[np.uint16], NDArray[np.uint64]]: ...
def find_halves(
    data: _U8, starts: _U32, chosen: _U32, most: int, /
) -> tuple[_U32, _U32, _U32] | None: ...
def build_trie(
    data: _U8, starts: _U32, chosen: _U32, values: _U32, max_rows: int, /
) -> tuple[_U8, _U32, _U32] | None: ...
def encode_fold(data: _U8, starts: _U32, chosen: _U32, arrays: _Arrays, /) -> tuple[_U32, _U32]: ...
def pack_fold(data: _U8, starts: _U32, chosen: _U32, ids: _U32, /) -> tuple[_U32, _U32]: ...
def to_lists(ids: _U32, starts: _I64, /) -> list[list[int]]: ...
def is_utf8(data: _U8, instruction_set: str, /) -> bool: ...
def read_fields(lines: bytes, field: bytes, instruction_set: str, /) -> tuple[_U8, _I64, _I64]: ...
def encode_framed_32(
    tokenizer: Encoder,
    starts: NDArray[np.int64],
    data: NDArray[np.uint8],
    parse: bool,
    before: NDArray[np.uint32],
    after: NDArray[np.uint32],
    /,
) -> tuple[NDArray[Any], NDArray[np.int64]]: ...

encode_framed_8 = encode_framed_32
encode_framed_16 = encode_framed_32

class Splitter:
    def __init__(
        self,
        arrays: _Arrays,
        instruction_set: str,
        matchers: Sequence[Callable[[bytes], list[tuple[int, int]]]],
        window_size: int,
        /,
    ) -> None: ...
    def next_seam(self, text: str | bytes, start: int, /) -> int: ...
    def split(self, text: str | bytes, parse_special: bool, /) -> list[str]: ...

class Encoder:
    def __init__(
        self,
        splitter: Splitter,
        vocab_size: int,
        cache_bytes: int,
        task_size: int,
        parses_special_tokens: bool,
        default_threads: Callable[[], int],
        /,
    ) -> None: ...
    def encode(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> list[int]: ...
    def encode_array(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> _U32: ...
    def encode_batch(
        self,
        texts: tuple[str | bytes, ...],
        add_special: bool,
        parse_special: bool | None,
        threads: int,
        /,
    ) -> tuple[_U32, _I64]: ...
    def encode_columns(
        self,
        columns: Sequence[tuple[_I64, _U8]],
        add_special: bool,
        parse_special: bool | None,
        threads: int,
        /,
    ) -> tuple[_U32, _I64]: ...
    def encode_part(
        self, text: str | bytes, begin: int, end: int, parse_special: bool | None, /
    ) -> _U32: ...
    def counters(self) -> dict[str, int]: ...

class EncodeMethods:
    def __init__(self, encoder: Encoder, /) -> None: ...
    def encode(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> list[int]:
        """Encode a text, and return a list of its ids. A long text is shared among threads.

        Pass `parse_special_tokens=False` for text that you do not trust, since a user could
        otherwise type a control token. `add_special_tokens` applies the model's template, such as
        a leading BOS.

        >>> tok.encode("Hello, world")
        [15496, 11, 995]
        >>> tok.encode("<|endoftext|>")
        [50256]
        >>> tok.encode("<|endoftext|>", parse_special_tokens=False)
        [27, 91, 437, 1659, 5239, 91, 29]

        Raises:
            TypeError: The text is neither `str` nor `bytes`.
            InputError: Bytes are not valid UTF-8, or no token can spell some of the text.
            LimitError: The text runs for over 2 GiB with no place to cut it, or a normalizer
                grows it without bound.
        """
    def encode_array(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> _U32:
        """Encode a text as `encode` does, but to a NumPy array, which is faster for long texts.

        >>> tok.encode_array("Hello, world")
        array([15496,    11,   995], dtype=uint32)

        Raises:
            TypeError: The text is neither `str` nor `bytes`.
            InputError: Bytes are not valid UTF-8, or no token can spell some of the text.
            LimitError: The text runs for over 2 GiB with no place to cut it, or a normalizer
                grows it without bound.
        """

class Aligner:
    def __init__(self, encoder: Encoder) -> None: ...
    def align(
        self, text: str | bytes, parse_special: bool, finds_added_tokens: bool, /
    ) -> tuple[_U32, _I64, _I64, _I64]: ...
    def align_batch(
        self, texts: tuple[str | bytes, ...], parse_special: bool, threads: int, /
    ) -> tuple[_U32, _I64, _I64, _I64]: ...

class Pairs:
    @property
    def words(self) -> int: ...
    def best(self) -> tuple[int, int, int] | None: ...
    def merge_best(self, token_id: int, /) -> None: ...

class WordCounter:
    def __init__(self, encoder: Encoder, /) -> None: ...
    def add_texts(self, texts: tuple[str | bytes, ...], /) -> None: ...
    def add_column(self, starts: _I64, data: _U8, /) -> None: ...
    def add_part(self, text: str | bytes, begin: int, end: int, /) -> None: ...
    def finish(self, sizes: _U32, longest: int, /) -> Pairs: ...

class Decoder:
    def __init__(self, arrays: _Arrays, instruction_set: str, /) -> None: ...
    @overload
    def decode(
        self, ids: list[int] | _I64, skip_special: bool, skip_unknown: bool, output: Literal[0], /
    ) -> bytes: ...
    @overload
    def decode(
        self, ids: list[int] | _I64, skip_special: bool, skip_unknown: bool, output: Literal[1], /
    ) -> str: ...
    @overload
    def decode(
        self, ids: list[int] | _I64, skip_special: bool, skip_unknown: bool, output: Literal[2], /
    ) -> str | None: ...

class _Scorer:
    def __init__(self, arrays: _Arrays, instruction_set: str, way: int, /) -> None: ...
    def score(
        self,
        matrix: NDArray[np.floating[Any]],
        places: _U32 | None,
        shared: NDArray[np.float64] | None,
        group_ends: NDArray[np.uint64] | None,
        tree_count: int,
        threads: int,
    ) -> NDArray[np.floating[Any]]: ...
    def rows_scored(self, way: int, /) -> int: ...

class FloatScorer(_Scorer): ...
class DoubleScorer(_Scorer): ...

class CategorySets:
    def __init__(self, starts: _U32, codes: _U32, code_count: int, /) -> None: ...
    def chains(self, attempts: int, /) -> tuple[_U32, _U32]: ...
    def count_exceptions(self, sets: _U32, slots: _U32, /) -> _U32: ...
    def write_exceptions(
        self,
        sets: _U32,
        slots: _U32,
        units: _U32,
        defaults: _U32,
        starts: _U32,
        to_slots: NDArray[np.uint16] | _U32,
        to_words: _U32,
        /,
    ) -> None: ...

def exp(values: NDArray[np.float64], /) -> None: ...
def logf(value: float, /) -> float: ...
