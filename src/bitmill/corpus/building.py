"""`corpus.build`: checks the options, makes the plan, and has a runner do what is left of it."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, get_args

import bitmill
from bitmill.arguments import one_of, true_or_false, whole_number
from bitmill.corpus.cluster import run_on_ray
from bitmill.corpus.encoding import DocumentEncoder
from bitmill.corpus.folder import Folder
from bitmill.corpus.locks import Locks
from bitmill.corpus.manifest import (
    Filtered,
    Format,
    InputFacts,
    Manifest,
    OnBadRecord,
    Options,
    Overlong,
    RangeFacts,
    Recipe,
    Shard,
    TokenizerFacts,
)
from bitmill.corpus.mending import Mending
from bitmill.corpus.options import (
    check_options,
    checked_share,
    kept_names,
    refuse_beside_chat,
    token_id,
    token_limit,
)
from bitmill.corpus.plan import Unit, plan, share_of
from bitmill.corpus.resuming import Start, fingerprint_for, refuse_to_resume, versions_for
from bitmill.corpus.summary import Summary, count_kinds
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job, Share, run_unit
from bitmill.documents.inputs import Name, Names, is_url
from bitmill.documents.layout import Kind, Quoting
from bitmill.documents.one_pass import OnePassReader
from bitmill.documents.progress import Advance, progress_bar
from bitmill.documents.reader import Reader
from bitmill.documents.selection import Selection, select
from bitmill.errors import InputError
from bitmill.runtime import thread_count
from bitmill.tokenizer.tokenizer import Tokenizer


def build(
    tokenizer: Tokenizer | Name,
    inputs: Names | None,
    out: Name,
    *,
    texts: Iterable[str | Mapping[str, Any] | Sequence[Mapping[str, Any]]] | None = None,
    format: Format = "megatron",
    field: str = "text",
    chat: str | None = None,
    keep: str | Iterable[str] = (),
    lines: bool = False,
    separator: str | None = None,
    input_format: Kind | None = None,
    quoting: Quoting | None = None,
    shard_size: int = 100_000_000,
    bos: bool | int | str = False,
    eos: bool | int | str | None = True,
    parse_special_tokens: bool = False,
    min_tokens: int | None = None,
    max_tokens: int | None = None,
    overlong: Overlong = "skip",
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
            are left out, and named in the summary. "-" is standard input, which cannot resume.
        out: The folder for the shards, on a mounted file system. It is created if necessary.
        texts: Documents to take in place of `inputs`, which must then be None. Each is a str, a
            dict of fields, or with `chat` a list of messages. Such a run cannot resume.
        format: The format of the shards: "megatron", "llmc" or "parquet".
        field: The field or column that holds the text in JSON Lines, CSV, Parquet and Arrow. If
            none has exactly this name, one that differs only in letter case is used. A nested
            field is written as "meta.body".
        chat: The field that holds each record's messages. The records are then conversations,
            which the model's chat template renders, and the assistant's tokens count for the loss.
        keep: The fields to store with each document, which `Corpus.fields` returns.
        lines: Treat each line of plain text as a document. By default each file is one.
        separator: The string that separates documents in plain text.
        input_format: The format of all inputs. By default it is detected for each file.
        quoting: "csv" if quotes enclose the cells of a CSV or TSV, and "none" if they are text.
            The default is "csv" for a CSV, and is detected for a TSV.
        shard_size: The most tokens in a shard. A longer document gets a shard to itself.
        bos: The token or id before each document. True is the tokenizer's own, and False is none.
        eos: The token or id after each document, given in the same way as `bos`.
        parse_special_tokens: Turn special tokens in the documents into their ids.
        min_tokens: Leave out documents with fewer tokens, counting the BOS and EOS.
        max_tokens: The most tokens in a document, counted in the same way.
        overlong: "skip" leaves out a document with more than `max_tokens`, and "truncate" cuts it.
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
        UnsupportedError: pyarrow or Ray is needed and is not installed, or `chat` is given and
            the tokenizer has no chat template.
        OSError: An input cannot be read, or `out` cannot be written.
        TypeError: An option has the wrong type.
    """
    started = time.perf_counter()
    rank, world_size = checked_share(rank, world_size, ray)
    is_shared = bool(ray) or world_size > 1
    threads = thread_count(1 if ray and threads is None else threads)
    if is_url(out):
        raise InputError("the output must be a folder on a mounted file system, not a URL")
    tok = tokenizer if isinstance(tokenizer, Tokenizer) else bitmill.load(tokenizer)
    folder = Folder(Path(out).resolve())
    version, rules = versions_for(folder)
    if chat is not None:
        refuse_beside_chat(
            field=field not in ("text", chat),
            bos=bos is not False,
            eos=eos is not True,
            parse_special_tokens=parse_special_tokens,
        )
        field, eos = "text", None
    options = Options(
        one_of("format", format, get_args(Format)),
        whole_number("shard_size", shard_size, least=1),
        token_id(tok, "bos", bos, tok.bos_id),
        token_id(tok, "eos", eos, tok.eos_id),
        true_or_false("parse_special_tokens", parse_special_tokens),
        one_of("on_bad_record", on_bad_record, get_args(OnBadRecord)),
        field,
        true_or_false("lines", lines),
        separator,
        input_format,
        quoting,
        rules,
        kept_names(keep),
        chat,
        token_limit("min_tokens", min_tokens, least=0) or None,
        token_limit("max_tokens", max_tokens, least=1),
        one_of("overlong", overlong, get_args(Overlong)),
    )
    check_options(options)
    encoder = _encoder_for(tok, options)
    selection, one_pass = _open_inputs(inputs, texts, options, folder, is_shared)
    job = Job(encoder, options, folder, version, one_pass=one_pass)
    recipe = Recipe(
        version=version,
        tokenizer=TokenizerFacts(fingerprint_for(folder, tok), tok.vocab_size),
        options=options,
        inputs=[InputFacts(source.name, source.size, source.stamp) for source in selection.inputs],
    )
    units = plan(selection.inputs, options)
    share = share_of(units, rank, world_size)
    own = units[share.start : share.stop]

    with _writing_to(folder.path, resumes=not one_pass) as locks:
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
            with progress_bar("Tokenizing", None if one_pass else size, progress) as advance:
                if one_pass:
                    size = _run_one_pass(job, one_pass, left[0], threads, advance)
                elif ray:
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
        files=count_kinds(result.units, Reader(options.layout)) if texts is None else {},
        left_out=selection.left_out,
        too_short=result.filtered.too_short,
        too_long=result.filtered.too_long,
        truncated=result.filtered.truncated,
    )


def _encoder_for(tokenizer: Tokenizer, options: Options) -> DocumentEncoder:
    if options.chat is None:
        return DocumentEncoder(tokenizer, options)
    from bitmill.corpus.chat_encoding import ChatEncoder  # which imports the template engine

    return ChatEncoder(tokenizer, options)


def _open_inputs(
    inputs: Names | None,
    texts: Iterable[Any] | None,
    options: Options,
    folder: Folder,
    is_shared: bool,
) -> tuple[Selection, OnePassReader | None]:
    """Select the inputs and try them out. One that is no file comes with its reader."""
    if (inputs is None) == (texts is None):
        raise InputError("give either inputs, or None for them and texts=")
    names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs or ())
    if texts is None and "-" not in names:
        selection = select(names, options.layout, but=folder.owns)
        Reader(options.layout).try_out(selection.inputs)
        return selection, None
    what = "standard input" if texts is None else "texts"
    if len(names) > 1:
        raise InputError("'-' is standard input, which must be the only input")
    if is_shared:
        raise InputError(f"ranks and Ray need files, since only one process can read {what}")
    refuse_to_resume(folder, what)
    reader = OnePassReader(options.layout, texts)
    return Selection([reader.input]), reader


def _run_one_pass(
    job: Job, reader: OnePassReader, unit: Unit, threads: int, advance: Advance
) -> int:
    """Return the bytes read. This thread reads, since an iterator may be bound to it."""
    advance(reader.size)
    reader.advance = advance
    with ThreadPoolExecutor(threads) as pool:
        run_unit(job, unit, Share(pool, 4 * threads, 0), advance)
    return reader.size


class _Result(NamedTuple):
    """The totals of the whole corpus if it is complete, and otherwise of this rank's share."""

    is_complete: bool
    shards: list[Shard]
    rejected: int
    filtered: Filtered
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
        return _Result(
            True, manifest.shards, manifest.rejected, Filtered.total([manifest.filtered]), facts
        )
    shards, rejected, filtered, facts = [], 0, [], []
    for unit in own:
        if job.mending and not job.mending.must_run(unit):
            shards += job.mending.shards_of(unit)
            facts.append((unit, unit.facts_in(recipe)))
        elif not job.mending and (outcome := folder.outcome(unit)):
            shards += outcome.shards
            rejected += outcome.rejected
            filtered.append(outcome.filtered)
            facts.append((unit, outcome.facts_or(unit.facts_in(recipe))))
        else:
            raise InputError(f"files in {folder.path} went missing during the run; run it again")
    return _Result(False, shards, rejected, Filtered.total(filtered), facts)


@contextmanager
def _writing_to(folder: Path, *, resumes: bool) -> Iterator[Locks]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Locks(folder)) as locks:
            yield locks
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        then = "run the same command to resume" if resumes else "begin again in an empty folder"
        remedy = f"{os.strerror(error.errno)}; make room, and {then}"
        raise OSError(error.errno, remedy, str(folder)) from None
