"""`bitmill verify`: compares bitmill's ids with those of a reference library."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bitmill
from bitmill.cli.options import Common, input_options, source_options
from bitmill.cli.terminal import printable, write, write_json
from bitmill.errors import InputError, blaming

if TYPE_CHECKING:
    from bitmill import Tokenizer
    from bitmill.cli.references import Reference
    from bitmill.tokenizer.sources.source import Source

_CONTEXT_BEFORE, _CONTEXT_AFTER = 12, 6  # in tokens


@click.command()
@source_options(required=True)
@input_options
@click.option(
    "--transformers",
    "with_transformers",
    is_flag=True,
    help="Compare with transformers' AutoTokenizer, for a model's folder or hub id.",
)
def verify(with_transformers: bool, **options: Any) -> None:
    """Compare bitmill with the tokenizer's own library or with transformers, on your text.

    Shows the first difference in each file, and then both speeds on one thread. The exit status is
    1 if anything differs.
    """
    from bitmill.cli.references import auto_tokenizer, reference_for
    from bitmill.tokenizer.sources.finding import fetch

    job = Common(**options)
    source = fetch(job.source, job.revision)  # once, as it may be a pipe
    tokenizer = bitmill.load(source, pattern=job.pattern)
    with blaming(source.name):
        if with_transformers:
            reference = auto_tokenizer(_model_name(job.source, source), job.revision)
        else:
            reference = reference_for(source.with_options(job.pattern, None))

    records = []
    for name, data in job.documents():
        with blaming(name):
            records.append({"source": name, **_compare(tokenizer, reference, data)})
        if job.as_json:
            write_json(records[-1])
        else:
            write(_report(records[-1]).encode())
    if not job.as_json:
        write(_speeds(records, reference.name).encode())
    if any(record["difference"] for record in records):
        sys.stdout.flush()
        sys.exit(1)


def _model_name(given: str, source: Source) -> str:
    """The folder or hub id to pass to AutoTokenizer."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for an unknown user
    if path.is_dir():
        return str(path)
    if path.exists() or not source.paths:
        raise click.UsageError("--transformers needs a model's folder or its hub id")
    return source.name.removesuffix(f"/{source.paths[0].name}")


def _compare(tokenizer: Tokenizer, reference: Reference, data: bytes) -> dict[str, Any]:
    def encode(text: str) -> list[int]:
        add = reference.adds_special_tokens
        return tokenizer.encode_batch([text], threads=1, add_special_tokens=add).tolist()[0]

    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"invalid UTF-8 at byte {error.start}; convert the text from its real encoding"
        ) from None
    encode("")  # the first call finishes loading, which should not be timed
    ours, our_seconds = _timed(encode, text)
    try:
        theirs, their_seconds = _timed(reference.encode, text)
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a Rust panic does not derive from Exception
        raise InputError(f"{reference.name} fails on this text ({error})") from None
    return {
        "reference": reference.name,
        "bytes": len(data),
        "tokens": len(ours),
        "seconds": {"bitmill": our_seconds, "reference": their_seconds},
        "difference": None if ours == theirs else _difference(tokenizer, reference, ours, theirs),
    }


def _timed(encode: Callable[[str], list[int]], text: str) -> tuple[list[int], float]:
    start = time.perf_counter()
    return encode(text), time.perf_counter() - start


def _difference(
    tokenizer: Tokenizer, reference: Reference, ours: list[int], theirs: list[int]
) -> dict[str, Any]:
    unequal = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    at = next(unequal, min(len(ours), len(theirs)))

    def shown(ids: list[int], token_of: Callable[[int], str | None]) -> list[Any]:
        return [(number, token_of(number)) for number in ids[at : at + _CONTEXT_AFTER]]

    before = tokenizer.decode(ours[max(0, at - _CONTEXT_BEFORE) : at], unknown_ids="skip")
    return {
        "token": at,
        "after": before,
        "bitmill": shown(ours, tokenizer.id_to_token),
        "reference": shown(theirs, reference.token_of or tokenizer.id_to_token),
    }


def _report(record: dict[str, Any]) -> str:
    name, found = printable(record["source"]), record["difference"]
    if not found:
        return f"{name}: the same {record['tokens']:,} ids\n"
    lines = [f"{name}: the ids differ at token {found['token']:,}, after {found['after']!r}"]
    for side in ("bitmill", "reference"):
        tokens = "  ".join(f"{number} {token!r}" for number, token in found[side])
        lines.append(f"  {side + ':':11}{tokens or '(the end)'}")
    return "\n".join(lines) + "\n"


def _speeds(records: list[dict[str, Any]], reference: str) -> str:
    megabytes = sum(record["bytes"] for record in records) / 1e6
    ours, theirs = (
        megabytes / max(sum(record["seconds"][side] for record in records), 1e-9)
        for side in ("bitmill", "reference")
    )
    return f"bitmill: {ours:.2f} MB/s\n{reference}: {theirs:.2f} MB/s\n"
