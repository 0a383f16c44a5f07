"""Writes the `model` of a tokenizer.json."""

from collections.abc import Sequence

from bitmill.errors import UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.export.merges import listed_merges, with_merges
from bitmill.tokenizer.export.scores import written_score
from bitmill.tokenizer.export.stages import Json
from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteBpe,
    ByteLevel,
    CharBpe,
    Metaspace,
    Missing,
    Model,
    ScoredBpe,
    Spec,
    Unigram,
    WholeNewlinesBpe,
    WordLevel,
    WordPiece,
)

BYTES_OF_UTF8 = [*range(0xC0), *range(0xC2, 0xF5)]

_NO_LIMIT = 2**31 - 1


def written_model(spec: Spec) -> Json:
    match model := spec.model:
        case WholeNewlinesBpe():
            raise UnsupportedError("it has tokens for runs of newlines that its merges cannot make")
        case ByteBpe() | CharBpe():
            return _bpe(model, spec)
        case ScoredBpe():
            return _bpe(with_merges(model, spec.added_tokens), spec)
        case Unigram():
            return _unigram(model, spec.added_tokens)
        case WordPiece():
            return _word_piece(model, spec)
        case WordLevel():
            vocab = _vocab(model, spec)
            return {
                "type": "WordLevel",
                "unk_token": _name(model.unknown_id, vocab),
                "vocab": vocab,
            }
        case _:
            raise UnsupportedError(f"the format has no equivalent of {type(model).__name__}")


def _bpe(model: ByteBpe | CharBpe, spec: Spec) -> Json:
    tokens, vocab = model.vocabulary.tokens(), _vocab(model, spec)
    merges = listed_merges(model) if isinstance(model, ByteBpe) else model.merges
    pairs = zip(merges.lefts.tolist(), merges.rights.tolist(), strict=True)
    of_characters = model if isinstance(model, CharBpe) else None
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": _unknown_token(model, vocab),
        "continuing_subword_prefix": (of_characters and of_characters.prefix) or None,
        "end_of_word_suffix": (of_characters and of_characters.suffix) or None,
        "fuse_unk": model.missing is Missing.FUSED_UNKNOWN,
        "byte_fallback": bool(of_characters and of_characters.byte_fallback),
        "ignore_merges": model.whole_words,
        "vocab": vocab,
        "merges": [(tokens[left], tokens[right]) for left, right in pairs],
    }


def _word_piece(model: WordPiece, spec: Spec) -> Json:
    if model.word_prefix:
        raise UnsupportedError("it marks the first part of a word, and tokenizers the later ones")
    vocab, limit = _vocab(model, spec), model.max_characters
    return {
        "type": "WordPiece",
        "unk_token": _name(model.unknown_id, vocab),
        "continuing_subword_prefix": model.part_prefix,
        "max_input_chars_per_word": _NO_LIMIT if limit is None else limit,
        "vocab": vocab,
    }


def _unigram(model: Unigram, added: Sequence[AddedToken]) -> Json:
    tokens, scores = model.vocabulary.tokens(), model.scores.tolist()
    if model.single_precision:
        raise UnsupportedError(
            "its Unigram scores are added in 32 bits, and tokenizers adds them in 64, which splits "
            "some words differently"
        )
    if not model.usable.all() or model.unknown_score != min(scores, default=0) - UNKNOWN_PENALTY:
        raise UnsupportedError("tokenizers would score its control or unknown pieces differently")
    if not _follow(_outside(added, {token: n for n, token in enumerate(tokens)}), len(tokens)):
        raise UnsupportedError("its added tokens leave gaps, which a Unigram model cannot have")
    return {
        "type": "Unigram",
        "unk_id": model.unknown_id,
        "byte_fallback": model.byte_fallback,
        "vocab": list(zip(tokens, map(written_score, scores), strict=True)),
    }


def _unknown_token(model: ByteBpe | CharBpe, vocab: dict[str, int]) -> str | None:
    """Choose the `unk_token`."""
    if model.missing in (Missing.UNKNOWN, Missing.FUSED_UNKNOWN):
        return _name(model.unknown_id, vocab)
    if isinstance(model, ByteBpe):
        lacking = [byte for byte in BYTES_OF_UTF8 if alphabet.CHARACTERS[byte] not in vocab]
    else:
        lacking = [
            b for b in BYTES_OF_UTF8 if not (model.byte_fallback and f"<0x{b:02X}>" in vocab)
        ]
    if not lacking or model.missing is Missing.DROPPED:
        return None
    if model.missing is Missing.SKIPPED:
        raise UnsupportedError(
            f"it has no token for the byte 0x{lacking[0]:02x}, and tokenizers would merge across it"
        )
    return _name(None, vocab)


def _name(unknown_id: int | None, vocab: dict[str, int]) -> str:
    """Name the unknown token. A name outside the vocabulary makes unknown text an error."""
    names = (token for token, number in vocab.items() if number == unknown_id)
    return next(names, "<" + "?" * max(map(len, vocab), default=0) + ">")


def _vocab(model: Model, spec: Spec) -> dict[str, int]:
    """List the entries, and the added tokens too if tokenizers would give them other ids."""
    vocab = dict(zip(model.vocabulary.tokens(), model.vocabulary.ids.tolist(), strict=True))
    if len(vocab) < len(model.vocabulary):
        raise UnsupportedError("two of its ids have the same token")
    outside = _outside(spec.added_tokens, vocab)
    if not _follow(outside, len(vocab)):
        for token in outside:
            if _would_match(model, token.text) and _may_reach_the_model(token, spec):
                raise UnsupportedError(
                    f"the id of {token.text!r} needs a place in the vocabulary, where it might "
                    "match other text"
                )
            vocab[token.text] = token.id
    return dict(sorted(vocab.items(), key=lambda entry: entry[1]))


def _would_match(model: Model, text: str) -> bool:
    """Whether the model could give an entry that no merge makes."""
    if isinstance(model, CharBpe):
        text = text.removeprefix(model.prefix).removesuffix(model.suffix)
    return not isinstance(model, ByteBpe | CharBpe) or model.whole_words or len(text) <= 1


def _may_reach_the_model(token: AddedToken, spec: Spec) -> bool:
    """Whether the model may look a token's text up, although added tokens are taken out first."""
    marks = [step.marker for step in spec.pre_tokenizers if isinstance(step, Metaspace)]
    if isinstance(spec.model, WordPiece):
        marks.append(spec.model.part_prefix)
    elif isinstance(spec.model, CharBpe):
        marks += [spec.model.prefix, spec.model.suffix]
    is_of_bytes = isinstance(spec.model, ByteBpe) or ByteLevel() in spec.pre_tokenizers
    return (
        token.single_word
        or bool(spec.normalizers and not token.normalized)
        or any(mark in token.text for mark in marks if mark)
        or (is_of_bytes and not token.text.isascii() and {*token.text} <= {*alphabet.CHARACTERS})
    )


def _outside(added: Sequence[AddedToken], vocab: dict[str, int]) -> list[AddedToken]:
    outside = [token for token in added if vocab.get(token.text) != token.id]
    names = {number: token for token, number in vocab.items()}
    for token in outside:
        if token.text in vocab:
            raise UnsupportedError(f"{token.text!r} has two ids")
        if names.setdefault(token.id, token.text) != token.text:
            raise UnsupportedError(f"{names[token.id]!r} and {token.text!r} share an id")
    return outside


def _follow(tokens: Sequence[AddedToken], size: int) -> bool:
    return sorted(token.id for token in tokens) == list(range(size, size + len(tokens)))
