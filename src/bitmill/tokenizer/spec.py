"""What a tokenizer does, whatever file it came from.

Saved images hold a Spec under these names, so each name and field is part of their format.
"""

from enum import Enum, IntEnum, StrEnum
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from bitmill.image.spec_codec import check_array
from bitmill.tokenizer.template import TemplateSlot
from bitmill.tokenizer.vocabulary import MAX_ID, U8, U32, Vocabulary

Id = Annotated[int, Meta(ge=0, le=MAX_ID)]
Count = Annotated[int, Meta(ge=0)]
Char = Annotated[str, Meta(min_length=1, max_length=1)]


class _Part(Struct, frozen=True, tag=True):
    pass


class Dialect(StrEnum):
    LITERAL = "literal"  # not a regex: the text matches itself
    ONIGURUMA = "oniguruma"  # tokenizers
    RUST = "rust"  # tiktoken
    LLAMA_CPP = "llama.cpp"  # as tiktoken's, with the properties of Unicode 15.1


class Pattern(Struct, frozen=True):
    text: str
    dialect: Dialect


class AddedToken(Struct, frozen=True, omit_defaults=True):
    text: Annotated[str, Meta(min_length=1)]
    id: Id
    special: bool = True
    normalized: bool = False  # matched after the normalizer runs, not before
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


# Normalizers


class Unicode(_Part, frozen=True):
    """A normalization form, as Unicode 9 defines it."""

    composed: bool
    compatible: bool


class Lowercase(_Part, frozen=True):
    pass


class StripMarks(_Part, frozen=True):
    pass


class Nmt(_Part, frozen=True):
    """Removes control characters, and turns others into spaces."""


class Bert(_Part, frozen=True):
    clean: bool
    pad_chinese: bool
    strip_accents: bool
    lowercase: bool


class LlamaCppBert(_Part, frozen=True):
    """What llama.cpp does in place of BERT's normalizer."""

    strip_accents: bool
    lowercase: bool


class LlamaCppLowercase(_Part, frozen=True):
    """Maps each character to a single lowercase character, as Unicode 15.1 defines it."""


class LlamaCppNfc(_Part, frozen=True):
    """Normalization form C, as Unicode 16 defines it."""


class ByteLevel(_Part, frozen=True):
    """Writes each byte as its character of the byte-level alphabet. As a decoder, undoes that."""


class Replace(_Part, frozen=True):
    pattern: Pattern
    content: str


class Prepend(_Part, frozen=True):
    text: str


class Strip(_Part, frozen=True):
    left: bool
    right: bool


class Precompiled(_Part, frozen=True, eq=False):
    """SentencePiece's table of replacements, as tokenizers applies it."""

    char_map: U8


class SentencePiece(_Part, frozen=True, eq=False):
    """The same table, which may be empty, as SentencePiece applies it."""

    char_map: U8
    protected: tuple[str, ...] = ()  # never replaced
    space: Char = " "  # the character that a space is written as
    adds_prefix: bool = False
    adds_suffix: bool = False
    collapses: bool = False  # drops leading, trailing and repeated spaces


Normalizer = (
    Unicode
    | Lowercase
    | StripMarks
    | Nmt
    | Bert
    | LlamaCppBert
    | LlamaCppLowercase
    | LlamaCppNfc
    | ByteLevel
    | Replace
    | Prepend
    | Strip
    | Precompiled
    | SentencePiece
)

# Pre-tokenizers


class Behavior(Enum):
    """What a split does with a match."""

    ISOLATED = "Isolated"
    REMOVED = "Removed"
    MERGED_WITH_PREVIOUS = "MergedWithPrevious"
    MERGED_WITH_NEXT = "MergedWithNext"
    CONTIGUOUS = "Contiguous"


class Split(_Part, frozen=True):
    pattern: Pattern
    behavior: Behavior = Behavior.ISOLATED
    invert: bool = False  # the behavior applies to what lies between the matches
    bytewise: bool = False  # the pattern sees each byte as its character of the byte-level alphabet


class PrefixSpace(_Part, frozen=True):
    """Puts a space before each piece that does not begin with one."""


class Prepends(StrEnum):
    NEVER = "never"
    FIRST = "first"  # only to the piece that begins the text
    ALWAYS = "always"


class Metaspace(_Part, frozen=True):
    """Writes spaces as `marker`, and prepends one to a piece that lacks it.

    As a decoder, it undoes that.
    """

    marker: Char
    prepends: Prepends
    splits: bool = False  # each marker starts a piece
    collapses: bool = False  # all whitespace is dropped, and the word after it gets a marker


class Scripts(_Part, frozen=True):
    """Splits where the script changes."""


class Symbols(_Part, frozen=True):
    """Tokens that are matched literally in the normalized text."""

    tokens: tuple[AddedToken, ...]


PreTokenizer = Split | PrefixSpace | Metaspace | Scripts | Symbols | ByteLevel

# Models


class Merges(Struct, frozen=True, eq=False):
    """The merges, best first, as indices of entries. If one is repeated, the last counts."""

    lefts: U32
    rights: U32
    results: U32

    def check(self, vocabulary: Vocabulary) -> None:
        for column in (self.lefts, self.rights, self.results):
            check_array(column, np.uint32, len(self.lefts), below=len(vocabulary))


class Missing(IntEnum):
    """What becomes of a byte or character that has no entry, as bpe/missing.h numbers it."""

    DROPPED = 1
    UNKNOWN = 2
    FUSED_UNKNOWN = 3
    ERROR = 4
    SKIPPED = 5


class ByteBpe(_Part, frozen=True, eq=False):
    """Byte-pair encoding that starts from bytes."""

    vocabulary: Vocabulary
    merges: Merges | None  # None: any two parts join if they spell an entry, the lowest id first
    whole_words: bool  # a pre-token that is an entry is that entry, whatever the merges say
    missing: Missing
    unknown_id: Id = 0

    def __post_init__(self) -> None:
        if self.merges:
            self.merges.check(self.vocabulary)


class CharBpe(_Part, frozen=True, eq=False):
    """Byte-pair encoding that starts from characters."""

    vocabulary: Vocabulary
    merges: Merges
    whole_words: bool
    missing: Missing
    unknown_id: Id = 0
    byte_fallback: bool = False  # a missing character is first tried as `<0x..>` entries
    prefix: str = ""  # on each character of a word but the first
    suffix: str = ""  # on its last

    def __post_init__(self) -> None:
        self.merges.check(self.vocabulary)


class WholeNewlinesBpe(CharBpe, frozen=True, eq=False):
    """A CharBpe whose `whole_words` covers only runs of newlines, as in llama.cpp's Gemma 4."""


class ScoredBpe(_Part, frozen=True, eq=False):
    """SentencePiece's BPE: any two parts join if they spell an entry, the highest score first."""

    vocabulary: Vocabulary
    scores: NDArray[np.float32]
    usable: NDArray[np.bool_]  # the entries that merges may produce
    unused: NDArray[np.bool_]  # merges produce these, but they are split again at the end
    unknown_id: Id | None  # for a run of missing characters
    byte_fallback: bool


class Unigram(_Part, frozen=True, eq=False):
    """A unigram language model. An entry's id is its index."""

    vocabulary: Vocabulary
    scores: NDArray[np.float64]
    usable: NDArray[np.bool_]
    unknown_id: Id | None
    unknown_score: float
    byte_fallback: bool
    single_precision: bool = False  # as sentencepiece adds up scores


class WordPiece(_Part, frozen=True, eq=False):
    vocabulary: Vocabulary
    unknown_id: Id | None
    part_prefix: str  # on each part of a word but the first
    word_prefix: str = ""  # on the first
    max_characters: Count | None = None  # a longer word is unknown


class WordLevel(_Part, frozen=True, eq=False):
    vocabulary: Vocabulary
    unknown_id: Id | None


class LongestMatch(_Part, frozen=True, eq=False):
    """RWKV's model, which takes the longest entry at each place. The text may be any bytes."""

    vocabulary: Vocabulary
    unknown_id: Id | None


Model = (
    ByteBpe
    | CharBpe
    | WholeNewlinesBpe
    | ScoredBpe
    | Unigram
    | WordPiece
    | WordLevel
    | LongestMatch
)

# Decoders. Each turns a list of tokens into another, and the last list is joined into the text.


class Spaced(_Part, frozen=True):
    """Puts spaces between the tokens."""


class Fuse(_Part, frozen=True):
    pass


class ByteFallback(_Part, frozen=True):
    """Reads each run of `<0x..>` tokens. If it is not UTF-8, each of its bytes becomes U+FFFD."""

    keeps_valid: bool = False  # replace only the bytes that are not part of a valid character


class Trim(_Part, frozen=True):
    """Removes up to `start` leading and `stop` trailing copies of `char` from each token."""

    char: Char
    start: Count
    stop: Count


class JoinParts(_Part, frozen=True):
    """WordPiece's decoder: a token without the prefix begins a word."""

    prefix: str
    cleanup: bool


class EndWords(_Part, frozen=True):
    """A token with the suffix ends a word."""

    suffix: str


class Ctc(_Part, frozen=True):
    pad: str
    word_delimiter: str
    cleanup: bool


class Pieces(_Part, frozen=True):
    """SentencePiece's decoder, apart from its handling of byte tokens."""

    unknown: str
    unknown_text: str
    drops_space: bool  # from the first token
    drops_spaces: bool  # from each token until one has text


Decoder = (
    ByteLevel
    | Replace
    | Metaspace
    | Spaced
    | Fuse
    | ByteFallback
    | Trim
    | JoinParts
    | EndWords
    | Ctc
    | Pieces
)


class Spec(Struct, frozen=True, eq=False):
    reference: str  # the library whose ids these are
    model: Model
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    decoders: tuple[Decoder, ...] = (ByteLevel(),)
    denormalizers: tuple[Normalizer, ...] = ()  # for the decoded text
    added_tokens: tuple[AddedToken, ...] = ()
    longest_token_first: bool = False  # in all the text, and not the leftmost first
    parses_special_tokens: bool = True  # by default
    prefix: tuple[Id, ...] = ()  # the ids that add_special_tokens puts around a text
    suffix: tuple[Id, ...] = ()
    # The templates with their type ids. If None, they are derived from `prefix` and `suffix`.
    single_template: tuple[TemplateSlot, ...] | None = None
    pair_template: tuple[TemplateSlot, ...] | None = None  # empty: pairs are not supported
    trims: tuple[bool, ...] = ()  # passes that trim spaces from offsets; see alignment.trimmed
    max_length: Count | None = None
    pads_left: bool = False
    truncates_left: bool = False
    named_tokens: dict[str, str] = {}  # such as "unk_token", for the chat template
    bos_id: Id | None = None
    eos_id: Id | None = None
    pad_id: Id | None = None
    chat_templates: dict[str, str] = {}  # by name; the usual one is "default"

    @property
    def vocab_size(self) -> int:
        highest = int(self.model.vocabulary.ids.max()) if len(self.model.vocabulary) else -1
        return 1 + max([highest, *(token.id for token in self.added_tokens)])

    def templates(self) -> tuple[tuple[TemplateSlot, ...], tuple[TemplateSlot, ...]]:
        """Return the template for one text, and the template for a pair."""
        first = (TemplateSlot(self.prefix), TemplateSlot((), 0), TemplateSlot(self.suffix))
        second = (
            TemplateSlot(self.prefix, None, 1),
            TemplateSlot((), 1, 1),
            TemplateSlot(self.suffix, None, 1),
        )
        pair = first + second if self.pair_template is None else self.pair_template
        return self.single_template or first, pair
