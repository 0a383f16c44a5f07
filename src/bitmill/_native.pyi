"""The C++ extension, whose bindings are in native/python.

A list of byte strings travels as two arrays: string `i` is `data[starts[i]:starts[i + 1]]`. An
argument called `arrays` holds the tables of an image.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

_Arrays: TypeAlias = Mapping[str, NDArray[Any]]
_U8: TypeAlias = NDArray[np.uint8]
_U32: TypeAlias = NDArray[np.uint32]
_I64: TypeAlias = NDArray[np.int64]
_T = TypeVar("_T")

def for_all_threads(value: _T, /) -> _T:
    """Return the value, made cheap for threads to use at once where Python has no GIL.

    It is for what every short call reads. Python then counts no references to it from running code,
    so only the garbage collector can free it. An int is exchanged for an equal, immortal one.
    """

def instruction_sets() -> list[str]:
    """Return the instruction sets that can run on this CPU, widest first."""

def pack_texts(texts: list[str], /) -> tuple[_U8, _U32]:
    """Encode strings as UTF-8, and return their `data` and `starts`."""

def unpack_texts(data: _U8, starts: _U32, /) -> list[str]:
    """Decode each entry as UTF-8. Invalid bytes become U+FFFD."""

def find_entries(data: _U8, starts: _U32, keys: Sequence[tuple[_U8, _U32]], /) -> list[_U32]:
    """For each list of keys, return the index of each key's entry, or 2**32 - 1 if it has none."""

def read_json_ids(json: _U8, most: int, /) -> tuple[tuple[_U8, _U32], _U32] | None:
    """Read the tokens and ids of a well-formed JSON object `{"token": id, ...}`.

    Return None if it has more than `most` items, or is not written in the usual way.
    """

def read_json_scores(
    json: _U8, most: int, /
) -> tuple[tuple[_U8, _U32], NDArray[np.float64]] | None:
    """Read the tokens and scores of `[["token", score], ...]`. None is as for `read_json_ids`."""

def read_json_merges(json: _U8, most: int, /) -> tuple[_U8, _U32] | None:
    """Read a JSON list of merges, as the left and right token of each in turn.

    None is as for `read_json_ids`.
    """

def are_texts(data: _U8, starts: _U32, /) -> bool:
    """Return whether every entry is valid UTF-8."""

def count_characters(data: _U8, starts: _U32, /) -> _U32:
    """Return the number of UTF-8 characters in each entry."""

def write_spaces(data: _U8, starts: _U32, marker: _U8, /) -> tuple[tuple[_U8, _U32], _U32, _U8]:
    """Replace each occurrence of the non-empty `marker` with a space.

    Return the new entries, the number of markers in each, and whether only spaces preceded them.
    """

def unspell(data: _U8, starts: _U32, alphabet: _U32, /) -> tuple[tuple[_U8, _U32], _U8]:
    """Convert entries from the byte-level `alphabet` to the bytes that they stand for.

    Also return a flag for each entry that has a character outside the alphabet, and is unchanged.
    """

def find_joints(
    data: _U8, starts: _U32, only_wide: bool, multiplier: int, least_bits: int, most_bits: int, /
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint64]]:
    """Find the pairs of neighbouring characters that occur inside entries, for the safe cuts.

    Return three bit tables: of whole characters, of partial ones, and of ASCII pairs.
    """

def find_last_merges(
    data: _U8, starts: _U32, results: _U32, lefts: _U32, rights: _U32, /
) -> tuple[_U32, _U32, _U32]:
    """Find the last merge of each entry's own encoding. No other merge affects any result.

    Return their indices in the given list, and their left and right parts, in no particular order.
    """

def build_pair_table(
    lefts: _U32, rights: _U32, merged: _U32, /
) -> tuple[NDArray[np.uint16], NDArray[np.uint64]]:
    """Build a perfect hash from pairs of symbols to `merged`, and return its pilots and slots."""

def find_halves(
    data: _U8, starts: _U32, chosen: _U32, most: int, /
) -> tuple[_U32, _U32, _U32] | None:
    """Find every way to spell one of the `chosen` entries by joining two others.

    Return the left, right and whole entries, or None if there are more than `most` ways.
    """

def build_trie(
    data: _U8, starts: _U32, chosen: _U32, values: _U32, max_rows: int, /
) -> tuple[_U8, _U32, _U32] | None:
    """Build a double-array trie of the `chosen` entries.

    Return its labels, bases and values, or None if it would need more than `max_rows` rows.
    """

def encode_fold(data: _U8, starts: _U32, chosen: _U32, arrays: _Arrays, /) -> tuple[_U32, _U32]:
    """Encode the `chosen` entries with the model in `arrays`, and return records as `pack_fold`."""

def pack_fold(data: _U8, starts: _U32, chosen: _U32, ids: _U32, /) -> tuple[_U32, _U32]:
    """Return the word cache's initial records for the `chosen` entries, and their hashes."""

def to_lists(ids: _U32, starts: _I64, /) -> list[list[int]]:
    """Return `ids[starts[i]:starts[i + 1]]` as a list for each `i`."""

class CsvBlock:
    """The rows in whole lines of a CSV, up to one whose quotes are open or faulty.

    Lines are counted from 1, and empty ones give no row.
    """

    used_bytes: int
    used_lines: int
    faulty_line: int  # where text follows a closing quote, or 0
    has_padded_quote: bool  # spaces stand between a delimiter and a quote
    def __init__(self, lines: bytes, delimiter: str, skips_spaces: bool, /) -> None: ...
    def __len__(self) -> int: ...
    def line(self, row: int, /) -> int:
        """Return the line on which a row ends."""
    def row(self, row: int, /) -> list[str]: ...
    def odd_rows(self, least: int, most: int, first_line: int, /) -> list[int]:
        """List the rows that may be blank, above `first_line`, or of another number of cells."""
    def leave_out(self, ascending_rows: NDArray[np.int64], /) -> None: ...
    def numbers(self, column: int, /) -> tuple[NDArray[np.float64], _U8, int]:
        """Return each cell's number, its `csv_cells.Kind`, and the union of those kinds."""
    def texts(
        self, column: int, rows: NDArray[np.int64] | None = None, /
    ) -> tuple[list[str], NDArray[np.int64]]:
        """Return the distinct cells in their order of arrival, and each row's index into them."""

def is_utf8(data: _U8, instruction_set: str, /) -> bool:
    """Return whether the bytes are valid UTF-8."""

def read_fields(
    lines: bytes, field: bytes, instruction_set: str, /, as_json: bool = False
) -> tuple[_U8, _I64, _I64]:
    """Extract one field from each line of JSON Lines, which must end with a newline.

    The field may be nested, as in `meta.body`. It must be a string, unless `as_json` asks for any
    value as the line spells it.

    Return the values' `data` and `starts`, and the index and byte offset of each line that is
    blank, broken or unusual. Those lines get an empty value, and are left for the caller to parse.
    """

def encode_framed_32(
    tokenizer: Encoder,
    starts: NDArray[np.int64],
    data: NDArray[np.uint8],
    parse: bool,
    before: NDArray[np.uint32],
    after: NDArray[np.uint32],
    /,
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Encode each text, and put its ids between `before` and `after`.

    Return all of the ids, and where each text's ids start. The name gives an id's width in bits.
    """

encode_framed_8 = encode_framed_32
encode_framed_16 = encode_framed_32

class Splitter:
    """Runs the steps before the model: added tokens, normalizers and pre-tokenizers."""

    def __init__(
        self,
        arrays: _Arrays,
        instruction_set: str,
        matchers: Sequence[Callable[[bytes], list[tuple[int, int]]]],
        window_size: int,
        /,
    ) -> None: ...
    def next_seam(self, text: str | bytes, start: int, /) -> int:
        """Return the first seam at or after `start`, but never 0, or else the text's length."""
    def split(self, text: str | bytes, parse_special: bool, /) -> list[str]:
        """Return the pieces of the normalized text."""

class TextColumn:
    """Views the texts of a stream from `__arrow_c_stream__`. A null is an empty text."""

    def __init__(self, stream: object, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def first_null(self) -> int | None: ...
    def end_of_run(self, begin: int, size: int, overhead: int, /) -> int:
        """The row at which the texts from `begin` on, each with an overhead, reach `size` bytes."""

class Encoder:
    """Runs a splitter and the model, with a word cache that all threads share."""

    def __init__(
        self,
        splitter: Splitter,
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
    ) -> list[int]:
        """Encode a text to a list, as `Tokenizer.encode` does."""
    def encode_array(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool | None = None,
    ) -> _U32:
        """Encode a text to an array, as `Tokenizer.encode_array` does."""
    def encode_batch(
        self,
        texts: tuple[str | bytes, ...],
        add_special: bool,
        parse_special: bool | None,
        threads: int,
        /,
    ) -> tuple[_U32, _I64]:
        """Encode texts on several threads. Return all ids, and where each text's ids start."""
    def encode_column(
        self,
        column: TextColumn,
        begin: int,
        end: int,
        add_special: bool,
        parse_special: bool | None,
        threads: int,
        /,
    ) -> tuple[_U32, _I64]:
        """Like `encode_batch`, but for some rows of a column."""
    def encode_part(
        self, text: str | bytes, begin: int, end: int, parse_special: bool | None, /
    ) -> _U32:
        """Encode `text[begin:end]` without the template. Both ends must be seams."""
    def counters(self) -> dict[str, int]:
        """Return the encoder's statistics, by name."""

# The base class of Tokenizer, which lets two calls reach C++ with no wrapper in Python.
class EncodeMethods:
    def __init__(self, encoder: Encoder, /) -> None: ...
    def _count(self, text: str | bytes, add_special: bool, parse: bool | None, /) -> int: ...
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
    """Encodes text without the template, and finds each token's place in the original."""

    def __init__(self, encoder: Encoder) -> None: ...
    def align(
        self, text: str | bytes, parse_special: bool, finds_added_tokens: bool, /
    ) -> tuple[_U32, _I64, _I64, _I64]:
        """Return the ids, their flattened offsets, their word indices, and where the ids end."""
    def align_batch(
        self, texts: tuple[str | bytes, ...], parse_special: bool, threads: int, /
    ) -> tuple[_U32, _I64, _I64, _I64]:
        """Like `align`, but for several texts on several threads. The results are concatenated."""

class Lattice:
    """Every way to spell a corpus's words with a set of pieces. Arrays have a value a piece."""

    def __init__(self, words: WordCounts, /) -> None: ...
    def seed(
        self, longest: int, all_up_to: int, reserved: list[str], threads: int, /
    ) -> NDArray[np.uint64]:
        """Make pieces of all short substrings and of repeated ones, and return their counts."""
    def lengths(self) -> _U32: ...
    def spellings(self) -> list[str]: ...
    def keep(self, flags: _U8, /) -> None:
        """Drop the pieces whose flag is zero, except for single characters."""
    def expected_counts(
        self, probabilities: NDArray[np.float64], threads: int, /
    ) -> NDArray[np.float64]:
        """Return how often each piece is used, on average over all spellings of the corpus."""
    def replacement_sizes(self, scores: NDArray[np.float64], threads: int, /) -> _U32:
        """Return the number of pieces in each one's likeliest other spelling, or 0 for none."""

class Pairs:
    """The counts of adjacent tokens in a corpus's words, kept up to date as pairs are merged."""

    def __init__(self, sizes: _U32, longest: int, merges: int, threads: int, /) -> None:
        """`sizes` has each id's length, and pairs longer than `longest` are not counted.

        The number of `merges` to come is a guess, which affects only the speed.
        """
    def add_encoded(self, words: WordCounts, encoder: Encoder, /) -> None:
        """Take over the words, as the encoder's model spells them."""
    def add_characters(self, words: WordCounts, ids: _U32, /) -> None:
        """Take over the words, as characters.

        `ids` has an id for each code point and place in a word, or 2**31 - 1 if there is none.
        """
    def best(self) -> tuple[int, int, int] | None:
        """Return the most frequent pair's ids and its count, or None. The lowest ids win a tie."""
    def merge_best(self, token_id: int, /) -> None:
        """Replace the best pair with `token_id`, from left to right in each word."""
    def skip_best(self) -> None:
        """Give up the best pair, and leave the words as they are."""

class WordCounts:
    """Distinct words, and how often each occurs."""

    def __init__(self) -> None: ...
    def __len__(self) -> int: ...
    def occurrences(self) -> int:
        """Return the sum of the counts."""
    def characters(self) -> tuple[NDArray[np.uint64], _U8]:
        """Return each code point's count, and a bit for each place in a word where it occurs.

        The bits are for a whole word, the first of several, the last, and one in between.
        """
    def absorb(self, other: WordCounts, /) -> None:
        """Take over the words of `other`, and leave it empty."""
    def keep_most_frequent(self, most: int, /) -> None:
        """Sort the words by falling count and then by their bytes, and keep the first `most`."""
    def pack(self, parts: int, /) -> list[bytes]:
        """Write the words and counts. A word always goes to the same of the parts."""
    def add_packed(self, packed: bytes, /) -> None:
        """Add parts that `pack` wrote."""

class WordCounter:
    """Counts the pieces that an encoder's splitter makes. Any number of threads may add text."""

    def __init__(self, encoder: Encoder, /) -> None: ...
    def add_texts(self, texts: tuple[str | bytes, ...], /) -> None:
        """Count the words of whole texts."""
    def add_column(self, starts: _I64, data: _U8, /) -> None:
        """Count the words of texts that lie end to end as UTF-8."""
    def add_part(self, text: str | bytes, begin: int, end: int, /) -> None:
        """Count the words of `text[begin:end]`. Both ends must be seams."""
    def take_if_over(self, most: int, /) -> WordCounts:
        """Hand over the words so far if they are more than `most`, and otherwise none."""
    def finish(self) -> WordCounts:
        """Hand over all the words that are left."""

class Decoder:
    """Decodes ids with the compiled table of each token's bytes."""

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
    ) -> str | None:
        """Decode ids to bytes if `output` is 0, and otherwise to a string.

        With 1, invalid UTF-8 becomes U+FFFD. With 2, the rules for the start of a text apply, and
        the result is None if the table does not cover that start or the bytes are not UTF-8.
        """

class StreamMethods:
    """The base class of `DecodeStream`. `push` calls the subclass's `_push` for the rare cases."""

    _is_at_start: bool
    _runs_rules: bool  # whether `push` must leave all ids to `_push`

    def __init__(
        self, decoder: Decoder, skip_special: bool, skip_unknown: bool, stops: list[bytes], /
    ) -> None: ...
    def push(self, ids: SupportsIndex | Iterable[SupportsIndex]) -> str:
        """Take one more id, or several, and return the new text.

        >>> tok.decode_stream().push(15496)
        'Hello'

        Raises:
            InputError: An id is not in the vocabulary. The stream then takes none of the ids.
            LimitError: The model's decoder has had to hold back too much text.
        """
    def _from_table(self, ids: list[int] | _I64, /) -> bytes | None:
        """Decode ids. The result is None if they begin a text in a way that the table lacks."""
    def _release(self, data: bytes, /) -> str:
        """Take decoded bytes, and return the whole characters that cannot begin a stop string."""
    def _skip(self, data: bytes, /) -> None:
        """Take a prompt's bytes, of which only an unfinished last character is kept."""
    def _release_all(self) -> str:
        """End the text. The next `_release` begins another."""
    @property
    def _held(self) -> bytes: ...
    @property
    def _stop_index(self) -> int | None: ...
    @property
    def _is_flushed(self) -> bool: ...

class _Scorer:
    """Sums the leaves that rows reach. `way` is a value of `forest.compiled.Way`."""

    def __init__(self, arrays: _Arrays, instruction_set: str, way: int, /) -> None: ...
    def score(
        self,
        scores: NDArray[np.floating[Any]],
        matrix: NDArray[np.floating[Any]],
        places: _U32 | None,
        shared: NDArray[np.float64] | None,
        group_ends: NDArray[np.uint64] | None,
        tree_count: int,
        raw: bool,
        threads: int,
    ) -> None:
        """Write the scores of the first `tree_count` trees, row by row.

        `places` gives each feature's column of `matrix`. Higher numbers continue into `shared`.
        """
    def find_leaves(
        self,
        reached: _U32,
        numbers: _U32,
        matrix: NDArray[np.floating[Any]],
        places: _U32 | None,
        shared: NDArray[np.float64] | None,
        tree_count: int,
        threads: int,
    ) -> None:
        """Write the leaf that each row reaches in each tree, as its item of `numbers`."""
    @property
    def form(self) -> str:
        """The form of the nodes that the kernels read: "symmetric", "narrow" or "wide"."""
    def rows_scored(self, way: int, /) -> int:
        """Return how many rows have been scored in this way so far."""

class FloatScorer(_Scorer):
    """A scorer that sums in float32."""

class DoubleScorer(_Scorer):
    """A scorer that sums in float64."""

class CategorySets:
    """One feature's category sets. Set `i` holds `codes[starts[i]:starts[i + 1]]`."""

    def __init__(self, starts: _U32, codes: _U32, code_count: int, /) -> None: ...
    def chains(self, attempts: int, /) -> tuple[_U32, _U32]:
        """Arrange the sets in chains of nested sets, and return each set's chain and rank.

        A set tries at most `attempts` existing chains before it starts a new one.
        """
    def count_exceptions(self, sets: _U32, slots: _U32, /) -> _U32:
        """For each code, return the number of slots in which it differs from the default word."""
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
    ) -> None:
        """Write each code's exceptions into `to_slots` and `to_words`, from `starts[code]` on."""

def hash_labels(labels: list[object], hashes: NDArray[np.float64], /) -> bool:
    """Write CatBoost's hash of each str, bytes or int, and -1 for others. False if any is -1."""

def read_cells(
    objects: NDArray[np.object_], is_label: bytes, numbers: NDArray[np.float64], /
) -> bool:
    """Convert a matrix's numbers, and hash its columns of labels. False if a cell is unusual."""

def expm1f(value: float, /) -> float:
    """Return the C library's `exp(value) - 1` of a float32."""

def log1pf(value: float, /) -> float:
    """Return the C library's `log(1 + value)` of a float32."""

def logf(value: float, /) -> float:
    """Return the C library's natural logarithm of a float32."""
