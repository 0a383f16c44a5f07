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
from bitmill.corpus.resuming import Start, fingerprint_for, versions_for
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.summary import Summary, count_kinds
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job
from bitmill.documents.inputs import Name, Names, is_url
from bitmill.documents.layout import Kind, Quoting
from bitmill.documents.progress import progress_bar
from bitmill.documents.reader import Reader
from bitmill.documents.selection import select
from bitmill.errors import InputError, Message, option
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
    r"""Tokenize files into shards in the folder `out`. To resume a run, repeat the same call.

    Args:
        tokenizer: A Tokenizer, or anything that `bitmill.load` takes.
        inputs: Files, folders, globs and URLs. In a folder or a glob, the files that are not data
            are left out, and named in the summary.
        out: The folder for the shards, on a mounted file system. It is created if necessary.
        format: The format of the shards: "megatron", "llmc" or "parquet".
        field: The field or column that holds the text in JSON Lines, CSV, Parquet and Arrow. If
            none has exactly this name, one that differs only in letter case is used.
        lines: Treat each line of plain text as a document. By default each file is one.
        separator: The string that separates documents in plain text.
        input_format: The format of all inputs. By default it is detected for each file.
        quoting: "csv" if quotes enclose the cells of a CSV or TSV, and "none" if they are text.
            The default is "csv" for a CSV, and is detected for a TSV.
        shard_size: The most tokens in a shard. A longer document gets a shard to itself.
        bos: The token or id before each document. True is the tokenizer's own, and False is none.
        eos: The token or id after each document, given in the same way as `bos`.
        parse_special_tokens: Turn special tokens in the documents into their ids.
        on_bad_record: "fail" stops at a bad record, and "skip" lists it in rejects.jsonl.
        threads: The number of threads that encode. On Ray it is for each task, and 1 by default.
        rank: This process's number, from 0 to `world_size - 1`.
        world_size: The number of processes that share the work.
        ray: A cluster's address, "auto" to find it, or "local" to start one.
        progress: Whether to show a progress bar. By default it is shown only on a terminal.

    >>> _ = Path("raw.jsonl").write_text('{"text": "Hello, world"}\n{"text": "Again"}\n')
    >>> bitmill.corpus.build(tok, "raw.jsonl", "shards").tokens
    6

    Raises:
        InputError: An option is invalid, an input is damaged or has a bad record, `out` holds
            another corpus, or another run is writing to it.
        LimitError: A line is too long, or a file needs too many shards.
        FormatError: The manifest or the recipe in `out` is damaged.
        UnsupportedError: pyarrow or Ray is needed and is not installed.
        OSError: An input cannot be read, or `out` cannot be written.
        TypeError: An option has the wrong type.
    """
    started = time.perf_counter()
    rank, world_size = _checked_share(rank, world_size, ray)
    threads = thread_count(1 if ray and threads is None else threads)
    if is_url(out):
        raise InputError("the output must be a folder on a mounted file system, not a URL")
    tok = tokenizer if isinstance(tokenizer, Tokenizer) else bitmill.load(tokenizer)
    folder = Folder(Path(out).resolve())
    version, rules = versions_for(folder)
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
        rules,
    )
    options.layout.check()
    if shard_size > (most := FORMATS[format].max_tokens):
        raise InputError(f"a shard of {format} holds at most {most:,} tokens")
    job, reader = (
        Job(DocumentEncoder(tok, options), options, folder, version),
        Reader(options.layout),
    )
    selection = select(inputs, options.layout, but=folder.owns)
    reader.try_out(selection.inputs)
    recipe = Recipe(
        version=version,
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
    """The totals of the whole corpus if it is complete, and otherwise of this rank's share."""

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


def _token_id(tok: Tokenizer, role: str, choice: int | str | None, own: int | None) -> int | None:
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
