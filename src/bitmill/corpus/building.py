"""`corpus.build`: checks the options, makes the plan, and has a runner do what is left of it."""

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, get_args

import bitmill
from bitmill.arguments import one_of, true_or_false, whole_number
from bitmill.corpus.cluster import run_on_ray
from bitmill.corpus.encoding import DocumentEncoder
from bitmill.corpus.folder import Folder
from bitmill.corpus.locks import Locks
from bitmill.corpus.manifest import (
    VERSION,
    Format,
    InputFacts,
    Manifest,
    OnBadRecord,
    Options,
    RangeFacts,
    Recipe,
    Shard,
    TokenizerFacts,
)
from bitmill.corpus.mending import Mending
from bitmill.corpus.plan import Unit, plan, share_of
from bitmill.corpus.resuming import Start, fingerprint_for, rules_for
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.summary import Summary, count_kinds
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job
from bitmill.documents.inputs import Name, Names, is_url
from bitmill.documents.layout import Kind, Quoting
from bitmill.documents.progress import progress_bar
from bitmill.documents.reader import Reader
from bitmill.documents.selection import select
from bitmill.errors import InputError
from bitmill.extras import need
from bitmill.runtime import thread_count
from bitmill.tokenizer.tokenizer import Tokenizer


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
    quoting: Quoting | None = None,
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
        inputs: Files, folders, globs and URLs. Of a folder or a glob, the files that are not data
            are left out, and named in the summary.
        field: Where JSON Lines, CSV, Parquet and Arrow have the text, in any letter case.
        lines: Each line of plain text is a document, and not each file.
        separator: What stands between the documents of plain text.
        input_format: The kind of all inputs, where their names and content would mislead.
        quoting: "csv" if quotes enclose the cells of a CSV or TSV, and "none" if they are text.
            By default a CSV has quoting, and a TSV must show whether it has.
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
    folder = Folder(Path(out).resolve())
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
        quoting,
        rules_for(folder),
    )
    options.layout.check()
    if shard_size > (most := FORMATS[format].max_tokens):
        raise InputError(f"a shard of {format} holds at most {most:,} tokens")
    job, reader = Job(DocumentEncoder(tok, options), options, folder), Reader(options.layout)
    selection = select(inputs, options.layout, but=folder.owns)
    reader.try_out(selection.inputs)
    recipe = Recipe(
        version=VERSION,
        tokenizer=TokenizerFacts(fingerprint_for(folder, tok), tok.vocab_size),
        options=options,
        inputs=[InputFacts(source.name, source.size, source.stamp) for source in selection.inputs],
    )
    units = plan(selection.inputs, options)
    share = share_of(units, rank, world_size)
    own = units[share.start : share.stop]

    with _writing_to(folder.path) as locks:
        with locks.on_records():
            recipe = Start(job, units, locks, threads, progress).begin(recipe)
            locks.claim(share)
            if isinstance(recipe, Manifest):
                job = job._replace(mending=(mending := Mending(folder, recipe)))
                left = list(filter(mending.must_run, own))
            else:
                left = [unit for unit in own if not folder.outcome(unit)]
        size = sum(unit.size for unit in left)
        if left:
            with progress_bar("Tokenizing", size, progress) as advance:
                if ray:
                    run_on_ray(job, left, threads, advance, ray)
                else:
                    run_on_threads(job, left, threads, advance)
        with locks.on_records():
            result = _finish(job, recipe, units, own)
    return Summary(
        complete=result.is_complete,
        documents=sum(shard.documents for shard in result.shards),
        tokens=sum(shard.tokens for shard in result.shards),
        shards=len(result.shards),
        rejected=result.rejected,
        bytes_read=size,
        seconds=time.perf_counter() - started,
        files=count_kinds(result.units, reader),
        left_out=selection.left_out,
    )


class _Result(NamedTuple):
    """The whole corpus, or until that is complete, this rank's share."""

    is_complete: bool
    shards: list[Shard]
    rejected: int
    units: list[tuple[Unit, list[RangeFacts]]]


def _finish(job: Job, recipe: Recipe, units: Sequence[Unit], own: Sequence[Unit]) -> _Result:
    """Complete the corpus, unless other ranks still have work to do."""
    folder = job.folder
    if job.mending:  # another rank may have written the manifest since this one began
        manifest = Mending(folder, folder.manifest() or job.mending.manifest).finish(units)
    else:
        manifest = folder.finish(recipe, units, job.encoder.dtype)
    if manifest:
        facts = [(unit, unit.facts_in(manifest)) for unit in units]
        return _Result(True, manifest.shards, manifest.rejected, facts)
    shards, rejected, facts = [], 0, []
    for unit in own:
        if job.mending and not job.mending.must_run(unit):
            shards += job.mending.shards_of(unit)
            facts.append((unit, unit.facts_in(recipe)))
        elif not job.mending and (outcome := folder.outcome(unit)):
            shards += outcome.shards
            rejected += outcome.rejected
            facts.append((unit, outcome.facts_or(unit.facts_in(recipe))))
        else:
            raise InputError(f"files in {folder.path} went missing during the run; run it again")
    return _Result(False, shards, rejected, facts)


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
