"""`bitmill convert`: writes a tokenizer in another format, with the same ids."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import bitmill
from bitmill.cli.notes import note
from bitmill.cli.options import source_options

if TYPE_CHECKING:
    from bitmill.tokenizer.spec import Spec

_BY_SUFFIX = {".json": "json", ".tiktoken": "tiktoken", ".bitmill": "image"}


@click.command()
@click.argument("model", metavar="SOURCE", required=False)
@source_options(help="The same as SOURCE.")
@click.option(
    "-o",
    "--out",
    "--output",
    metavar="PATH",
    required=True,
    help="NAME.json, FOLDER/ for transformers, NAME.tiktoken, or NAME.bitmill for an image.",
)
@click.option(
    "--to",
    type=click.Choice(["json", "folder", "tiktoken", "image"]),
    help="The format to write.  [default: chosen by the form of --out]",
)
def convert(
    model: str | None,
    source: str | None,
    revision: str | None,
    pattern: str | None,
    out: str,
    to: str | None,
) -> None:
    """Write the tokenizer SOURCE in another format, if that gives the same ids.

    A rank file's pattern and special tokens are written beside it, to NAME.tiktoken.json.
    """
    from bitmill.tokenizer.export.saving import options_file, with_saved_options
    from bitmill.tokenizer.sources.finding import fetch
    from bitmill.tokenizer.sources.source import CONFIG, MORE_TEMPLATES
    from bitmill.tokenizer.tokenizer import core_of

    name = source if model is None else model
    if name is None or None not in (model, source):
        raise click.UsageError("give one SOURCE: a file, a folder, a tiktoken encoding or a hub id")
    out = os.path.expanduser(out)  # noqa: PTH111 - Path would drop a final slash
    to, path, found = _format(out, to), Path(out), with_saved_options(fetch(name, revision))
    if to == "folder":
        _spare(found.paths, [path, path / "tokenizer.json", path / CONFIG, path / MORE_TEMPLATES])
    else:
        _spare(found.paths, [path, options_file(path)] if to == "tiktoken" else [path])
    tokenizer = bitmill.load(found, pattern=pattern)
    if to == "image":
        tokenizer.save(path)
    elif to == "tiktoken":
        _write_ranks(core_of(tokenizer).lexicon.spec, path)
    elif to == "folder":
        tokenizer.save_json(f"{path}/", update_config=True)
    else:
        tokenizer.save_json(path)


def _format(out: str, to: str | None) -> str:
    from bitmill.tokenizer.export.saving import names_folder

    if not out:
        raise click.UsageError("--out is empty")
    if names_folder(out):
        if to not in (None, "folder"):
            raise click.UsageError(f"--to {to} writes a file, but {out} is a folder")
        return "folder"
    if chosen := to or _BY_SUFFIX.get(Path(out).suffix.lower()):
        return chosen
    raise click.UsageError(
        f"{out} names no format; end it in /, {', '.join(_BY_SUFFIX)}, or give --to"
    )


def _spare(sources: Sequence[Path], targets: Sequence[Path]) -> None:
    """Refuse to write to a source file, or into its folder, by any name."""
    for target in filter(Path.exists, map(Path.resolve, targets)):
        for file in sources:
            if target.samefile(file):
                raise click.UsageError(f"--out would overwrite the source {file}; choose another")
            if target.samefile(file.parent) or target.samefile(file.resolve().parent):
                raise click.UsageError(f"--out holds the source {file}; choose another folder")


def _write_ranks(spec: Spec, path: Path) -> None:
    from bitmill.tokenizer.export.rank_file import as_ranks
    from bitmill.tokenizer.export.saving import options_file, save_ranks

    file = as_ranks(spec)
    save_ranks(file, path)
    note(f"the pattern and the special tokens are in {options_file(path)}")
    if spec.prefix or spec.suffix:
        note(
            f"a rank file has no template; put {list(spec.prefix)} before the ids of a text, and "
            f"{list(spec.suffix)} after them"
        )
    written = {*file.ranks.values(), *file.special_tokens.values()}
    if left_out := len({*spec.model.vocabulary.ids.tolist()} - written):
        note(f"tokens that no text encodes to were left out: {left_out:,}")
