"""`corpus.build`: checks the options, makes the plan, and has a runner do what is left of it."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import bitmill
from bitmill.corpus.cluster import run_on_ray
from bitmill.corpus.encoding import DocumentEncoder
from bitmill.corpus.folder import Folder
from bitmill.corpus.locks import Locks
from bitmill.corpus.manifest import (
    VERSION,
    Format,
    InputFacts,
    OnBadRecord,
    Options,
    Recipe,
    Shard,
    TokenizerFacts,
)
from bitmill.corpus.plan import plan, share_of
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job
from bitmill.documents.inputs import Name, Names, find_inputs, is_url
from bitmill.documents.reader import Kind, Reader
from bitmill.errors import InputError
from bitmill.extras import need
from bitmill.progress import progress_bar
from bitmill.runtime import one_of, thread_count, true_or_false, whole_number
from bitmill.tokenizer.tokenizer import Tokenizer


@dataclass(frozen=True)
class Summary:
    """Of the whole corpus, or until that is complete, of this rank's share."""

    complete: bool
    documents: int
    tokens: int
    shards: int
    rejected: int
    bytes_read: int  # by this run
    seconds: float


def build(
    tokenizer: Tokenizer | Name,
    inputs: Names,
    out: Name,
    *,
    format: Format = "megatron",
    field: str = "text",
    lines: bool = False,
    separator: str | None = None,
    input_format: Kind | None = None,
    shard_size: int = 100_000_000,
    bos: bool | int | str = False,
    eos: bool | int | str | None = True,
    parse_special_tokens: bool = False,
    on_bad_record: OnBadRecord = "fail",
    threads: int | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    ray: str | None = None,
    progress: bool | None = None,
) -> Summary:
    """Tokenize files into shards in the folder `out`. After any interruption, call it again.

    Args:
        tokenizer: One, or anything that `bitmill.load` takes.
        inputs: Files, folders, globs and fsspec URLs.
        field: Where JSON Lines, CSV, Parquet and Arrow have the text.
        lines: Each line of plain text is a document, and not each file.
        separator: What stands between the documents of plain text.
        input_format: The kind of all inputs, where their names and content would mislead.
        shard_size: In tokens.
        bos: The token or id before each document. True is the tokenizer's own, and False is none.
        eos: The same, after each document.
        parse_special_tokens: Turn special tokens in the documents into their ids.
        on_bad_record: With "skip", bad records are listed in rejects.jsonl.
        threads: Those that encode; on Ray, for each task, and 1 by default.
        rank: This process's number, from 0, among `world_size` that share the work.
        ray: A cluster's address, "auto" to find it, or "local" to start one.
        progress: Show a bar. By default, only on a terminal.
    """
    started = time.perf_counter()
    rank, world_size = _checked_share(rank, world_size, ray)
    threads = thread_count(1 if ray and threads is None else threads)
    if is_url(out):
        raise InputError("the output must be a folder on a mounted file system, not a URL")
    tok = tokenizer if isinstance(tokenizer, Tokenizer) else bitmill.load(tokenizer)
    options = Options(
        one_of("format", format, get_args(Format)),
        whole_number("shard_size", shard_size, least=1),
        _token_id(tok, "bos", bos, tok.bos_id),
        _token_id(tok, "eos", eos, tok.eos_id),
        true_or_false("parse_special_tokens", parse_special_tokens),
        one_of("on_bad_record", on_bad_record, get_args(OnBadRecord)),
        field,
        true_or_false("lines", lines),
        separator,
        input_format,
    )
    options.layout.check()
    if shard_size > (most := FORMATS[format].max_tokens):
        raise InputError(f"a shard of {format} holds at most {most:,} tokens")
    folder = Folder(Path(out).resolve())
    job = Job(DocumentEncoder(tok, options), options, folder)
    found = find_inputs(inputs, but=folder.owns)
    Reader(options.layout).try_out(found)
    facts = [InputFacts(source.name, source.size, source.stamp) for source in found]
    recipe = Recipe(VERSION, TokenizerFacts(tok.fingerprint, tok.vocab_size), options, facts)
    units = plan(found, options)
    share = share_of(units, rank, world_size)

    with _writing_to(folder.path) as locks:
        with locks.on_records():
            is_done = folder.begin(recipe, locks)
            locks.claim(share)
            left = [] if is_done else [units[at] for at in share if not folder.outcome(units[at])]
        size = sum(unit.size for unit in left)
        if left:
            with progress_bar("Tokenizing", size, progress) as advance:
                if ray:
                    run_on_ray(job, left, threads, advance, ray)
                else:
                    run_on_threads(job, left, threads, advance)
        with locks.on_records():
            manifest = folder.finish(recipe, units, job.encoder.dtype)
            parts = [manifest] if manifest else [folder.outcome(units[at]) for at in share]
    if not all(parts):
        raise InputError(f"files in {folder.path} went missing during the run; run it again")
    shards: Sequence[Shard] = [shard for part in parts if part for shard in part.shards]
    return Summary(
        complete=manifest is not None,
        documents=sum(shard.documents for shard in shards),
        tokens=sum(shard.tokens for shard in shards),
        shards=len(shards),
        rejected=sum(part.rejected for part in parts if part),
        bytes_read=size,
        seconds=time.perf_counter() - started,
    )


def _checked_share(rank: int | None, world_size: int | None, ray: str | None) -> tuple[int, int]:
    if ray is not None:
        if not isinstance(ray, str) or not ray:
            raise InputError('ray must be an address, "auto" or "local"')
        if (rank, world_size) != (None, None):
            raise InputError("Ray shares out the work itself, so it takes no rank or world size")
        need("ray", "ray")
    if (rank, world_size) == (None, None):
        return 0, 1
    if rank is None or world_size is None:
        raise InputError("give both the rank and the world size, or neither")
    if whole_number("rank", rank) >= whole_number("world_size", world_size, least=1):
        raise InputError(f"the rank must be from 0 to {world_size - 1}, not {rank}")
    return rank, world_size


def _token_id(tok: Tokenizer, role: str, wish: int | str | None, own: int | None) -> int | None:
    if wish is True and own is None:
        raise InputError(
            f"the tokenizer has no {role.upper()} token; name one with "
            + ("--eos, which may also be none" if role == "eos" else "--bos-token")
        )
    if isinstance(wish, bool) or wish is None:
        return own if wish else None
    if not isinstance(wish, str):
        number = whole_number(role, wish)
        if number < tok.vocab_size:
            return number
        raise InputError(f"the {role.upper()} id must be below {tok.vocab_size}, not {number}")
    if wish == "none":
        return None
    if (found := tok.token_to_id(wish)) is not None:
        return found
    if len(ids := tok.encode(wish, add_special_tokens=False)) == 1 and tok.decode(ids) == wish:
        return ids[0]
    names = ", ".join(list(tok.special_tokens)[:10]) or "none"
    raise InputError(
        f"the {role.upper()} {wish!r} is no single token; the special ones are {names}"
    )


@contextmanager
def _writing_to(folder: Path) -> Iterator[Locks]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Locks(folder)) as locks:
            yield locks
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        remedy = f"{os.strerror(error.errno)}; make room, and run the same command to resume"
        raise OSError(error.errno, remedy, str(folder)) from None
