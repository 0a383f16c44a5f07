"""Adds tokens to a Spec as transformers would, and sets its EOS, padding and chat templates."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from bitmill.arguments import whole_number
from bitmill.errors import InputError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.chat.conversation import named_tokens
from bitmill.tokenizer.chat.template import template_of
from bitmill.tokenizer.compiler.splitter import normalizing
from bitmill.tokenizer.formats.config_files import ROLES
from bitmill.tokenizer.formats.config_tokens import ids_of, is_tokenizer_json
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.spec import AddedToken, ByteBpe, LongestMatch, Prepend, SentencePiece, Spec
from bitmill.tokenizer.vocabulary import check_id

Wanted = dict[str, int | None]  # each token, and its id if the caller chose one

_CALLER = 4  # the frames from a warning here up to the caller of `with_tokens`


def edited(
    lexicon: Lexicon,
    special: Iterable[str],
    added: Iterable[str],
    eos: str | None,
    pad: str | None,
    chat_template: str | Mapping[str, str] | None,
) -> Spec:
    spec = lexicon.spec
    controls, ordinary = _wanted("special", special), _wanted("added", added)
    given = {"eos": eos, "pad": pad}
    roles = {role: _text(role, text) for role, text in given.items() if text is not None}
    old_controls = {token.text for token in spec.added_tokens if token.special}
    controls |= {t: None for t in roles.values() if t not in controls and t not in old_controls}
    for text in ordinary:
        if text in controls or text in old_controls:
            raise InputError(f"added: {text!r} is a special token, so it cannot be ordinary too")

    ids = ids_of([*controls, *ordinary, *roles.values()], spec)
    _warn_of_spellings(spec, [text for text in controls | ordinary if text in ids])
    ids |= _chosen_ids(lexicon, controls | ordinary, ids)
    spec = _adding(spec, controls, ids, special=True)
    spec = _adding(spec, ordinary, ids, special=False)
    _check_normalized(spec, ordinary)

    named = {f"{role}_token": text for role, text in roles.items()}
    if chat_template is not None:
        templates = _templates(chat_template, [*named_tokens(lexicon), *named])
        spec = replace(spec, chat_templates=templates)
    return replace(
        spec,
        eos_id=spec.eos_id if eos is None else ids[eos],
        pad_id=spec.pad_id if pad is None else ids[pad],
        named_tokens=spec.named_tokens | named,
    )


def _wanted(option: str, tokens: Iterable[str]) -> Wanted:
    if isinstance(tokens, str):
        raise TypeError(f"{option} takes a list of tokens; for one, write [{tokens!r}]")
    if isinstance(tokens, set | frozenset):
        raise TypeError(f"{option} cannot be a set, whose order would change the ids; sort it")
    if isinstance(tokens, bytes) or not isinstance(tokens, Iterable):
        raise TypeError(f"{option} takes a list of tokens, not {type(tokens).__name__}")
    wanted: Wanted = {}
    for token in tokens:
        if (text := _text(f"a token of {option}", token)) in wanted:
            raise InputError(f"{option}: {text!r} is given twice")
        wanted[text] = None
        if isinstance(tokens, Mapping):
            wanted[text] = check_id(whole_number(f"the id of {text!r}", tokens[token]))
    return wanted


def _text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if not text:
        raise InputError(f"{name} is empty")
    try:
        return text.encode().decode()  # and a subclass, such as NumPy's, becomes a plain str
    except UnicodeEncodeError:
        raise InputError(f"{name} holds a surrogate: {text!r:.60}") from None


def _chosen_ids(lexicon: Lexicon, wanted: Wanted, existing: Mapping[str, int]) -> dict[str, int]:
    """Check that each id that the caller chose is free, or is the token's own."""
    owners: dict[int, str] = {}
    for text, number in wanted.items():
        if number is None or existing.get(text) == number:
            continue
        if text in existing:
            raise InputError(f"{text!r} already has the id {existing[text]}, and not {number}")
        if (owner := owners.get(number, lexicon.token_of(number))) is not None:
            raise InputError(f"the id {number} for {text!r} is taken by {owner!r}")
        owners[number] = text
    return {text: number for number, text in owners.items()}


def _adding(spec: Spec, texts: Wanted, ids: dict[str, int], *, special: bool) -> Spec:
    """Do what one call of tokenizers' `add_tokens` does, and put the new ids into `ids`."""
    if not texts:
        return spec
    # Where ids have gaps, tokenizers counts on into those that are taken. Here they are skipped.
    first = max([len(spec.model.vocabulary), *(token.id + 1 for token in spec.added_tokens)])
    entries = spec.model.vocabulary.ids
    taken = {*entries[entries >= first].tolist(), *ids.values()}
    free = (number for number in count(first) if number not in taken)
    ids |= {text: check_id(next(free)) for text in texts if text not in ids}

    normalized = not special and _matches_normalized(spec)
    kept = [token for token in spec.added_tokens if token.text not in texts]
    new = [AddedToken(text, ids[text], special, normalized) for text in texts]
    # RWKV accepts arbitrary bytes, and only this way of matching added tokens does too.
    longest_first = spec.longest_token_first or isinstance(spec.model, LongestMatch)
    return replace(spec, added_tokens=(*kept, *new), longest_token_first=longest_first)


def _matches_normalized(spec: Spec) -> bool:
    """Whether ordinary tokens are matched after the normalizer, as in any tokenizer.json.

    SentencePiece's normalizer would put a space before the token itself, so there they are not.
    """
    prepends = any(isinstance(each, Prepend | SentencePiece) for each in spec.normalizers)
    return is_tokenizer_json(spec) or not (prepends or isinstance(spec.model, LongestMatch))


def _check_normalized(spec: Spec, new: Wanted) -> None:
    """Refuse tokens that the normalizer erases, or makes alike: tokenizers picks one by chance."""
    if not (new and spec.normalizers):
        return
    normalize = normalizing(spec.normalizers)
    owners: dict[str, str] = {}
    for text in (token.text for token in spec.added_tokens if token.normalized):
        form = normalize(text)
        owner = owners.setdefault(form, text)
        if text in new and not form:
            raise InputError(f"added: the normalizer removes all of {text!r}, so it cannot match")
        if text in new and owner != text:
            raise InputError(f"added: {owner!r} and {text!r} both normalize to {form!r}")


def _warn_of_spellings(spec: Spec, existing: Sequence[str]) -> None:
    """A byte-level vocabulary writes the byte E9 as "é", so adding "é" reuses that byte's id."""
    if not isinstance(spec.model, ByteBpe | LongestMatch):
        return
    added = {token.text for token in spec.added_tokens}
    for text in existing:
        if text not in added and (meant := alphabet.read(text)) not in (None, text.encode()):
            warnings.warn(
                f"the vocabulary writes the bytes {meant!r} as {text!r}, so as in transformers "
                "that token gets their id, and will not decode to itself; leave it out",
                stacklevel=_CALLER,
            )


def _templates(given: str | Mapping[str, str], known: Sequence[str]) -> dict[str, str]:
    """Check the chat templates. `known` are the names of the tokens that they will be given."""
    by_name = given if isinstance(given, Mapping) else {"default": given}
    templates = {
        _text("a chat template's name", name): _text("chat_template", source)
        for name, source in by_name.items()
    }
    for source in templates.values():
        names = template_of(source).names
        if "messages" not in names:
            raise InputError(f"chat_template must be Jinja that uses `messages`: {source!r:.60}")
        if lacking := [role for role in ROLES if role in names and role not in known]:
            warnings.warn(
                f"the chat template uses {' and '.join(lacking)}, which this tokenizer lacks, so "
                "nothing will be written there",
                stacklevel=_CALLER,
            )
    return templates
