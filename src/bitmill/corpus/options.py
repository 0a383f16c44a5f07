"""Checks the options of `build` that depend on one another, or on the tokenizer."""

from collections.abc import Iterable

from bitmill.arguments import whole_number
from bitmill.corpus.manifest import Options
from bitmill.corpus.shards import FORMATS
from bitmill.errors import InputError, Message, option
from bitmill.extras import need
from bitmill.tokenizer.tokenizer import Tokenizer


def check_options(options: Options) -> None:
    options.layout.check()
    if options.shard_size > (most := FORMATS[options.format].max_tokens):
        raise InputError(f"a shard of {options.format} holds at most {most:,} tokens")
    if options.max_tokens is None:
        if options.overlong == "truncate":
            raise InputError(option("overlong", "truncate") + " needs " + option("max_tokens"))
        return
    if (options.min_tokens or 0) > options.max_tokens:
        raise InputError(option("min_tokens") + " must not exceed " + option("max_tokens"))
    if options.max_tokens <= (options.bos_id is not None) + (options.eos_id is not None):
        raise InputError(
            option("max_tokens") + " counts the BOS and EOS, and leaves no room for text"
        )


def refuse_beside_chat(**given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            reason = (
                "names the field" if name == "field" else "leaves special tokens to the template"
            )
            raise InputError(option("chat") + f" {reason}, so give no " + option(name))


def kept_names(keep: str | Iterable[str]) -> tuple[str, ...]:
    names = [keep] if isinstance(keep, str) else list(keep)
    if not all(isinstance(name, str) for name in names):
        raise TypeError("keep must be the names of fields, as str")
    return tuple(dict.fromkeys(names))


def token_limit(name: str, limit: int | None, *, least: int) -> int | None:
    if limit is not None and whole_number(option(name), limit, least=least) >= 2**62:
        raise InputError(option(name) + " must be below 2**62")
    return None if limit is None else int(limit)


def checked_share(rank: int | None, world_size: int | None, ray: str | None) -> tuple[int, int]:
    if ray is not None:
        if not isinstance(ray, str) or not ray:
            raise InputError(option("ray") + ' must be an address, "auto" or "local"')
        if (rank, world_size) != (None, None):
            raise InputError(
                "Ray divides the work itself, so give no "
                + option("rank")
                + " or "
                + option("world_size")
            )
        need("ray", "ray")
    if (rank, world_size) == (None, None):
        return 0, 1
    if rank is None or world_size is None:
        raise InputError(
            "give both " + option("rank") + " and " + option("world_size") + ", or neither"
        )
    if whole_number(option("rank"), rank) >= whole_number(
        option("world_size"), world_size, least=1
    ):
        raise InputError(option("rank") + f" must be from 0 to {world_size - 1}, not {rank}")
    return rank, world_size


def token_id(tok: Tokenizer, role: str, choice: int | str | None, own: int | None) -> int | None:
    if choice is True and own is None:
        raise InputError(
            f"the tokenizer has no {role.upper()} token; name one with "
            + (
                Message("eos=, which may also be None", "--eos, which may also be none")
                if role == "eos"
                else Message("bos=", "--bos-token")
            )
        )
    if isinstance(choice, bool) or choice is None:
        return own if choice else None
    if not isinstance(choice, str):
        number = whole_number(role, choice)
        if number < tok.vocab_size:
            return number
        raise InputError(f"the {role.upper()} id must be below {tok.vocab_size}, not {number}")
    if choice == "none":
        return None
    if (found := tok.token_to_id(choice)) is not None:
        return found
    if len(ids := tok.encode(choice, add_special_tokens=False)) == 1 and tok.decode(ids) == choice:
        return ids[0]
    names = ", ".join(list(tok.special_tokens)[:10]) or "none"
    raise InputError(
        f"the {role.upper()} {choice!r} is not a single token; the special ones are {names}"
    )
