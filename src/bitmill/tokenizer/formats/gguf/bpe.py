"""Reads the GGUF models that list their merges: `gpt2`, `gemma4` and `whitespace`."""

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.formats.gguf.parts import (
    EARLIER_REFERENCE,
    MARKER,
    REFERENCE,
    added_ids,
    in_llama_cpp,
    literal_vocabulary,
    marker_decoders,
    replacing,
)
from bitmill.tokenizer.formats.gguf.pre_names import NEWLINES, PRE_NAMES, RECENT_NAMES, Pre, Units
from bitmill.tokenizer.formats.merges import find_merges, halves_of_lines
from bitmill.tokenizer.spec import (
    Behavior,
    ByteBpe,
    ByteFallback,
    ByteLevel,
    CharBpe,
    Decoder,
    Fuse,
    LlamaCppLowercase,
    Merges,
    Metaspace,
    Missing,
    Normalizer,
    Prepends,
    PreTokenizer,
    Spec,
    Split,
    WholeNewlinesBpe,
)
from bitmill.tokenizer.vocabulary import Vocabulary

_USUAL_END_ID = 11  # for BOS and EOS alike
_ASCII_BYTES = range(0x80)
_OTHER_BYTES = [*range(0x80, 0xC0), *range(0xC2, 0xF5)]  # those that UTF-8 can hold


def read_bpe(file: Metadata) -> Spec:
    name = "gemma4" if file.model == "gemma4" else file.text("pre")
    pre = _pre_named(name)
    tokens, lines = _tokens_and_merges(file, needs_merges=name != "kimi-k2")
    merges = find_merges(halves_of_lines(lines), tokens)
    prepends_marker = _prepends_marker(file, pre)

    normalizers: list[Normalizer] = [*pre.normalizers]
    steps: list[PreTokenizer] = [*pre.steps]
    model: ByteBpe | CharBpe
    if pre.units is Units.BYTES:
        model = ByteBpe(Vocabulary.of_spellings(tokens), merges, pre.whole_words, Missing.SKIPPED)
    else:
        model = _character_model(file, pre, merges, tokens, lines)
        if steps == [NEWLINES] and not model.whole_words and not any(map(_spans_lines, lines)):
            steps = []  # without it, the model is cut at spaces, and its words can be cached
        if model.missing is Missing.DROPPED:
            steps += _removing_unknown_characters(tokens)

    if file.model == "whitespace":
        steps.insert(0, Split(in_llama_cpp(r"\s"), Behavior.REMOVED))
        if file.flag("normalizer.lowercase", name != "whitespace"):
            normalizers.insert(0, LlamaCppLowercase())
    if prepends_marker:
        steps.insert(0, Metaspace(MARKER, Prepends.FIRST))
    if pre.units is Units.MARKED_CHARACTERS:
        normalizers.append(replacing(" ", MARKER))

    prefix, suffix = _ends(file, pre)
    return Spec(
        REFERENCE if name in RECENT_NAMES or file.model != "gpt2" else EARLIER_REFERENCE,
        model,
        tuple(steps),
        tuple(normalizers),
        _decoders(pre.units, prepends_marker),
        prefix=prefix,
        suffix=suffix,
    )


def _pre_named(name: str) -> Pre:
    if name in PRE_NAMES:
        return PRE_NAMES[name]
    cause = (
        f"the pre-tokenizer {name!r} is not supported" if name else "tokenizer.ggml.pre is missing"
    )
    raise UnsupportedError(
        f"{cause}, and a substitute would give different ids; load the model's tokenizer.json"
    )


def _tokens_and_merges(file: Metadata, *, needs_merges: bool) -> tuple[list[str], list[str]]:
    """Decode the tokens and the merges. If a merge is listed twice, only the first is kept."""
    if needs_merges and "tokenizer.ggml.merges" not in file.values:
        raise FormatError("tokenizer.ggml.merges is missing; convert the model again")
    try:
        tokens = [token.decode() for token in file.tokens]
        return tokens, [merge.decode() for merge in dict.fromkeys(file.strings("merges"))]
    except UnicodeDecodeError:
        raise FormatError("the GGUF header is damaged: a token is not UTF-8") from None


def _prepends_marker(file: Metadata, pre: Pre) -> bool:
    """Whether the space marker is prepended to a text that does not begin with a space."""
    scheme = file.text("metaspace.prepend_scheme") or "never"
    if scheme == "never" or (scheme == "first" and pre.units is Units.MARKED_CHARACTERS):
        return scheme == "first"
    raise UnsupportedError(
        f"tokenizer.ggml.metaspace.prepend_scheme is {scheme!r}, "
        "which is not supported with this pre-tokenizer"
    )


def _character_model(
    file: Metadata, pre: Pre, merges: Merges, tokens: list[str], lines: list[str]
) -> CharBpe:
    vocabulary = literal_vocabulary(file)
    if pre.has_unknown_token:
        unknown_id = file.token_id("unknown")
        if unknown_id is None:
            return CharBpe(vocabulary, merges, False, Missing.ERROR)
        return CharBpe(vocabulary, merges, False, Missing.UNKNOWN, unknown_id)
    if pre.whole_newlines and not _merges_make_all_newline_runs(tokens, lines):
        return WholeNewlinesBpe(vocabulary, merges, True, Missing.DROPPED, byte_fallback=True)
    return CharBpe(vocabulary, merges, False, Missing.DROPPED, byte_fallback=True)


def _merges_make_all_newline_runs(tokens: list[str], lines: list[str]) -> bool:
    """Whether every two runs of newlines merge, up to the length of the longest such token."""
    longest = max((len(token) for token in tokens if not token.strip("\n")), default=0)
    return sum(not line.strip("\n ") for line in lines) == longest * (longest - 1) // 2


def _spans_lines(merge: str) -> bool:
    return "\n" in merge and bool(merge.strip("\n "))


def _removing_unknown_characters(tokens: list[str]) -> list[Split]:
    """Return steps that drop unknown characters. llama.cpp neither emits nor merges across them."""
    listed = set(tokens)
    known = {token for token in tokens if len(token) == 1}
    known |= {chr(byte) for byte in _ASCII_BYTES if f"<0x{byte:02X}>" in listed}
    lacking = [byte for byte in _OTHER_BYTES if f"<0x{byte:02X}>" not in listed]
    if not lacking:
        unknown = [chr(byte) for byte in _ASCII_BYTES if chr(byte) not in known]
        pattern = f"[{_in_class(unknown)}]" if unknown else ""
    elif lacking == _OTHER_BYTES:
        pattern = f"[^{_in_class(sorted(known))}]" if known else "(?s:.)"
    else:
        raise UnsupportedError(
            f"the vocabulary has tokens for some bytes but none for 0x{lacking[0]:02X}, so "
            "llama.cpp would encode parts of characters; load the model's tokenizer.json"
        )
    return [Split(in_llama_cpp(pattern), Behavior.REMOVED)] if pattern else []


def _in_class(characters: list[str]) -> str:
    return "".join(rf"\x{ord(char):02x}" if char.isascii() else char for char in characters)


def _decoders(units: Units, prepends_marker: bool) -> tuple[Decoder, ...]:
    match units:
        case Units.BYTES:
            return (ByteLevel(),)
        case Units.CHARACTERS:
            return ByteFallback(keeps_valid=True), Fuse()
        case Units.MARKED_CHARACTERS:
            return marker_decoders(drops_space=prepends_marker)


def _ends(file: Metadata, pre: Pre) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ids that go before and after a text."""
    usual_id = None if file.model == "gemma4" else _USUAL_END_ID
    prefix = added_ids(file, "bos", pre.adds_bos, usual_id)
    if pre.insists_on_bos and (bos_id := file.token_id("bos", usual_id)) is not None:
        prefix = (bos_id,)
    return prefix, added_ids(file, "eos", False, usual_id)
