"""Adds the tokens that a folder lists or names to those of its model's file."""

from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec.structs import replace

from bitmill.tokenizer.formats.classes import Pipeline
from bitmill.tokenizer.formats.config_files import ROLES, Config, Token
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import Source
from bitmill.tokenizer.spec import AddedToken, LongestMatch, SentencePiece, Spec
from bitmill.tokenizer.vocabulary import check_id

_FEW_LOOK_UPS = 30  # for more, it is faster to write out the whole vocabulary
_T5_SENTINELS = 100
_MAX_SENTINELS = 100_000


def named_tokens(config: Config, present: Collection[str]) -> dict[str, Token]:
    """The config's named tokens and the class's, in the order in which transformers adds them.

    A class that is only implied by the model's type may not add to the vocabulary, so its tokens
    count only if they are `present`.
    """
    tokens: dict[str, Token | None] = dict.fromkeys(ROLES)
    for role, text in config.tokenizer_class.tokens.items():
        if text in present or config.class_name == config.declared_class:
            tokens[role] = Token(text, special=True)
    tokens |= config.named
    mask = tokens["mask_token"]
    if config.tokenizer_class.pipeline is Pipeline.MPNET and mask and mask.normalized is None:
        tokens["mask_token"] = replace(mask, lstrip=True)  # unless the config spells out its flags
    return {name: token for name, token in tokens.items() if token}


def wanted_tokens(
    config: Config, added: Mapping[str, Token], present: Collection[str]
) -> dict[str, Token]:
    """The tokens that transformers adds, or adds again with other flags, in its order.

    `added` has the added tokens of the model's file, and `present` the texts that have an id there.
    """
    listed = {token.content: token for token in config.listed.values()}
    if config.is_legacy:
        listed |= added  # added_tokens.json has no flags, so the file's stay
    named = named_tokens(config, present).values()
    texts = {token.content for token in named}
    distinct = dict.fromkeys([*named, *config.extra])  # for a repeated text, the last flags win
    new = (
        token for token in distinct if token.content not in added and token.content not in listed
    )
    wanted = {text: t.as_special() if text in texts else t for text, t in listed.items()}
    return wanted | {token.content: token for token in new}


def with_tokens(spec: Spec, config: Config, source: Source) -> Spec:
    """Add the config's tokens to a Spec. A new token gets the same id as in transformers."""
    added = {token.text: token for token in spec.added_tokens}
    named = (token for token in config.named.values() if token)
    texts = [token.content for token in (*config.listed.values(), *named, *config.extra)]
    ids = ids_of([*texts, *config.tokenizer_class.tokens.values()], spec)
    ids |= {text: token.id for text, token in added.items()}
    wanted = wanted_tokens(config, {text: _as_listed(t) for text, t in added.items()}, ids)

    if is_tokenizer_json(spec):
        wanted = _for_tokenizers(wanted, spec, config, ids)
    elif source.format is Format.SENTENCEPIECE:
        wanted = _for_sentencepiece(wanted, spec, config, ids)
    elif not _has_replaceable_tokens(source):
        wanted = {text: token for text, token in wanted.items() if text not in ids}
    if not wanted:
        return spec
    if isinstance(spec.model, LongestMatch):
        # RWKV accepts arbitrary bytes, and only this way of matching added tokens does too.
        spec = replace(spec, longest_token_first=True)
        wanted = {text: replace(token, normalized=False) for text, token in wanted.items()}
    stated = {token.content: number for number, token in config.listed.items()}
    is_free = _free_ids(spec, config, source)
    placed = {text: n for text, n in stated.items() if text in wanted and is_free(n)}
    return _adding(wanted.values(), spec, ids, placed)


def is_tokenizer_json(spec: Spec) -> bool:
    """Whether the model came from a tokenizer.json, or from files that imply one."""
    return spec.reference.startswith("tokenizers")


def is_renumbered(spec: Spec, config: Config) -> bool:
    """Whether a folder's ids differ from those of its SentencePiece file, as XLM-R's do."""
    controls = {token.text: token.id for token in spec.added_tokens}
    moved = (controls.get(t.content, number) != number for number, t in config.listed.items())
    return config.tokenizer_class.renumbers or any(moved)


def ids_of(texts: Iterable[str], spec: Spec) -> dict[str, int]:
    """Return the id of each text that is a token. Other texts are left out."""
    added = {token.text: token.id for token in reversed(spec.added_tokens)}
    texts, vocabulary = set(texts), spec.model.vocabulary
    look_up: Callable[[str], int | None] = vocabulary.id_of
    if len(texts - added.keys()) > _FEW_LOOK_UPS:
        look_up = dict(zip(vocabulary.tokens(), vocabulary.ids.tolist(), strict=True)).get
    found = {text: added[text] if text in added else look_up(text) for text in texts}
    return {text: number for text, number in found.items() if number is not None}


def _as_listed(token: AddedToken) -> Token:
    flags = token.single_word, token.lstrip, token.rstrip, token.normalized, token.special
    return Token(token.text, *flags)


def _has_replaceable_tokens(source: Source) -> bool:
    """Whether the special tokens are bitmill's defaults for a rank file, and not the caller's."""
    return source.format is Format.RANK_FILE and source.special_tokens is None


def _free_ids(spec: Spec, config: Config, source: Source) -> Callable[[int], bool]:
    """Return a test of whether a token may take its stated id. Others get consecutive new ids."""
    if is_tokenizer_json(spec):
        return lambda number: False
    if source.format is Format.SENTENCEPIECE:
        # Unless a class rebuilds the vocabulary, a listed token renames the piece at its id.
        pieces = 0 if config.tokenizer_class.tokens else spec.vocab_size
        return lambda number: number < pieces
    taken = set(spec.model.vocabulary.ids.tolist())
    if not _has_replaceable_tokens(source):
        taken |= {token.id for token in spec.added_tokens}
    return lambda number: number not in taken


def _for_tokenizers(
    wanted: dict[str, Token], spec: Spec, config: Config, ids: Mapping[str, int]
) -> dict[str, Token]:
    """Drop each token of added_tokens.json whose id the model's file gives to another token."""
    taken = {token.id for token in spec.added_tokens} if config.is_legacy else set()
    stale = {token.content for number, token in config.listed.items() if number in taken}
    stale -= {token.content for token in (*config.named.values(), *config.extra) if token}
    return {text: token for text, token in wanted.items() if text in ids or text not in stale}


def _for_sentencepiece(
    wanted: dict[str, Token], spec: Spec, config: Config, ids: Mapping[str, int]
) -> dict[str, Token]:
    if is_renumbered(spec, config):
        return {}  # its ids would mean nothing beside the file's
    if config.class_name == "T5":
        # Its sentinels come straight after the pieces, and count down.
        count = config.settings.value("extra_ids", int)
        numbers = range(min(_T5_SENTINELS if count is None else count, _MAX_SENTINELS))
        sentinels = [f"<extra_id_{number}>" for number in reversed(numbers)]
        wanted = {text: Token(text, special=True) for text in sentinels} | wanted

    # The model itself finds its user-defined pieces, and its unknown piece stands for no text.
    own = {text for n in spec.normalizers if isinstance(n, SentencePiece) for text in n.protected}
    return {
        # The normalizer puts a space before each text, so tokens are matched before it runs.
        text: replace(token, normalized=False)
        for text, token in wanted.items()
        if (token.special or text not in own) and ids.get(text, -1) != spec.model.unknown_id
    }


def _adding(
    tokens: Iterable[Token], spec: Spec, ids: Mapping[str, int], stated: Mapping[str, int]
) -> Spec:
    """Add tokens to a Spec. Each gets its `stated` id, or its existing id, or the next new one."""
    ids = {**ids, **stated}
    owners = {number: text for text, number in stated.items()}
    # A token is removed if the config has given its id to another.
    added = {t.text: t for t in spec.added_tokens if owners.get(t.id, t.text) == t.text}
    next_id = max(spec.vocab_size, max(stated.values(), default=0) + 1)
    for token in tokens:
        text, earlier = token.content, added.get(token.content)
        if text not in ids:
            ids[text], next_id = next_id, next_id + 1
        elif owners.get(ids[text], text) != text:
            continue
        added[text] = AddedToken(
            text,
            check_id(ids[text]),
            special=token.special or bool(earlier and earlier.special),
            normalized=token.is_normalized,
            single_word=token.single_word,
            lstrip=token.lstrip,
            rstrip=token.rstrip,
        )
    return replace(spec, added_tokens=tuple(added.values()))
