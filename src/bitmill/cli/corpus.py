"""`bitmill corpus`: tokenizes files into shards for training, or checks or shows them."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import bitmill
from bitmill.cli.corpus_show import show
from bitmill.cli.input_report import note_unused_field, report_inputs
from bitmill.cli.options import Count, layout_options, source_options, threads_option
from bitmill.cli.system import unwinding_on_signals
from bitmill.cli.terminal import counted, write_json, write_lines

if TYPE_CHECKING:
    from bitmill import Tokenizer
    from bitmill.corpus import Summary


@click.command()
@source_options(
    help="The tokenizer: a file, a model folder, a tiktoken encoding or a hub id.  [required]"
)
@click.argument("inputs", nargs=-1)
@click.option("-o", "--out", metavar="DIR", help="The folder for the shards.  [required]")
@click.option(
    "--format",
    type=click.Choice(["megatron", "llmc", "parquet"]),
    default="megatron",
    show_default=True,
    help="The format of the shards.",
)
@layout_options
@click.option(
    "--chat",
    metavar="FIELD",
    help="Read conversations from this field, render them with the model's chat template, and "
    "store a loss mask.",
)
@click.option(
    "--keep",
    metavar="FIELDS",
    multiple=True,
    callback=lambda _, __, lists: tuple(n.strip() for each in lists for n in each.split(",")),
    help="Store these fields of each record beside its ids, as in id,meta.url.",
)
@click.option(
    "--min-tokens", type=Count(), metavar="N", help="Leave out documents with fewer tokens."
)
@click.option(
    "--max-tokens", type=Count(), metavar="N", help="Leave out documents with more tokens."
)
@click.option(
    "--overlong",
    type=click.Choice(["skip", "truncate"]),
    default="skip",
    show_default=True,
    help="Leave out a document of over --max-tokens, or cut it to that length.",
)
@click.option(
    "--shard-size",
    type=Count(),
    default="100M",
    show_default=True,
    metavar="TOKENS",
    help="The most tokens in a shard. A longer document gets a shard to itself.",
)
@click.option(
    "--eos",
    metavar="TOKEN|ID|none",
    help="The token that ends each document.  [default: the tokenizer's EOS]",
)
@click.option("--bos", is_flag=True, help="Begin each document with the tokenizer's BOS.")
@click.option("--bos-token", metavar="TOKEN|ID", help="Begin each document with this token.")
@click.option(
    "--parse-special-tokens", is_flag=True, help="Turn special tokens in the text into their ids."
)
@click.option(
    "--on-bad-record",
    type=click.Choice(["fail", "skip"]),
    default="fail",
    show_default=True,
    help="Stop at a bad record, or skip it and list it in rejects.jsonl.",
)
@threads_option
@click.option("--rank", type=int, help="This process's number, from 0 to --world-size minus 1.")
@click.option("--world-size", type=int, help="The number of processes that share the work.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster; `local` starts one.")
@click.option(
    "--check", metavar="DIR", help="Verify the corpus in this folder, instead of building one."
)
@click.option(
    "--show",
    "shown",
    type=(str, click.IntRange(0)),
    metavar="DIR N",
    help="Print document N of the corpus in this folder, counted from 0, with its source.",
)
@click.option("--json", "as_json", is_flag=True, help="Write the result as a JSON object.")
def corpus(check: str | None, shown: tuple[str, int] | None, as_json: bool, **options: Any) -> None:
    """Tokenize files into shards for training.

    INPUTS are files, folders, globs and URLs of JSON Lines, Parquet, Arrow, CSV or plain text,
    which may be compressed. To resume after an interruption, run the same command again.
    The input - is standard input, which cannot resume.
    """
    with unwinding_on_signals():
        if check is not None:
            _refuse_all_but(
                {"check", "as_json"}, "--check takes no inputs, and no option but --json"
            )
            _check(check, as_json)
        elif shown:
            _refuse_all_but(
                {"shown", "as_json", "source", "revision", "pattern"},
                "--show takes no inputs, and no option but the tokenizer and --json",
            )
            show(*shown, _tokenizer_to_show(**options), as_json)
        else:
            _build(as_json, **options)


def _refuse_all_but(allowed: set[str], message: str) -> None:
    context = click.get_current_context()
    # click 8.2 counts an empty list of inputs as given on the command line.
    given = (name for name, value in context.params.items() if value != () and name not in allowed)
    if any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in given):
        raise click.UsageError(message)


def _tokenizer_to_show(
    source: str | None, revision: str | None, pattern: str | None, **_: Any
) -> Tokenizer | None:
    if source:
        return bitmill.load(source, revision=revision, pattern=pattern)
    if revision or pattern:
        raise click.UsageError("--revision and --pattern need -t SOURCE")
    return None


def _build(
    as_json: bool,
    source: str | None,
    revision: str | None,
    pattern: str | None,
    inputs: tuple[str, ...],
    out: str | None,
    eos: str | None,
    bos: bool,
    bos_token: str | None,
    **options: Any,
) -> None:
    if not (source and inputs and out):
        missing = "-t SOURCE" if not source else "the INPUTS" if not inputs else "--out DIR"
        raise click.UsageError(f"give {missing}")
    tokenizer = bitmill.load(source, revision=revision, pattern=pattern)
    summary = bitmill.corpus.build(
        tokenizer, inputs, out, eos=_token(eos, True), bos=_token(bos_token, bos), **options
    )
    note_unused_field(summary.files)
    if as_json:
        write_json(dataclasses.asdict(summary))
    else:
        write_lines(_report(summary, Path(out)))


def _token(text: str | None, default: bool) -> bool | int | str:
    return default if text is None else int(text) if text.isdecimal() and len(text) < 20 else text


def _totals(documents: int, tokens: int, shards: int) -> str:
    return (
        f"{counted(documents, 'document')} and {counted(tokens, 'token')} in "
        f"{counted(shards, 'shard')}"
    )


def _report(summary: Summary, out: Path) -> list[str]:
    totals = _totals(summary.documents, summary.tokens, summary.shards)
    if not summary.complete:
        totals += " from this rank; others are not done"
    lines = [f"{out}: {totals}", *report_inputs(summary.files, summary.left_out)]
    if summary.rejected:
        where = "see" if summary.complete else "the last rank will write"
        lines.append(
            f"skipped {counted(summary.rejected, 'bad record')}; {where} {out / 'rejects.jsonl'}"
        )
    for count, what in [
        (summary.too_short, "left out {} with fewer tokens than --min-tokens"),
        (summary.too_long, "left out {} with more tokens than --max-tokens"),
        (summary.truncated, "truncated {} to --max-tokens"),
    ]:
        if count:
            lines.append(what.format(counted(count, "document")))
    if megabytes := summary.bytes_read / 1e6:
        speed = megabytes / summary.seconds
        lines.append(f"read {megabytes:,.1f} MB in {summary.seconds:,.1f} s ({speed:,.1f} MB/s)")
    return lines


def _check(folder: str, as_json: bool) -> None:
    manifest = bitmill.corpus.check(folder).manifest
    counts = {name: manifest[name] for name in ("documents", "tokens")}
    counts["shards"] = len(manifest["shards"])
    if as_json:
        write_json({**counts, "rejected": manifest["rejected"]})
    else:
        write_lines([f"{folder} is intact: {_totals(**counts)}"])
