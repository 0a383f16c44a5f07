"""`bitmill corpus --show`: prints one document of a corpus, with its source."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

import bitmill
from bitmill.cli.terminal import counted, write_json, write_lines, write_text
from bitmill.errors import InputError

if TYPE_CHECKING:
    from bitmill import Tokenizer


def show(folder: str, index: int, tokenizer: Tokenizer | None, as_json: bool) -> None:
    from bitmill.corpus.fingerprints import cached_tokenizer, once_had_fingerprint
    from bitmill.corpus.manifest import FIRST_VERSION

    corpus = bitmill.corpus.open(folder)
    manifest = corpus.manifest
    if index >= len(corpus):
        raise InputError(
            f"{folder} has {counted(len(corpus), 'document')}, counted from 0, so it has no "
            f"document {index:,}"
        )
    fingerprint = manifest["tokenizer"]["fingerprint"]
    if tokenizer is None:
        tokenizer = cached_tokenizer(fingerprint)
    elif not once_had_fingerprint(tokenizer, fingerprint):
        raise InputError(f"{folder} was made with another tokenizer")
    ids, mask, fields = corpus[index].tolist(), corpus.loss_mask(index), corpus.fields(index)
    name, line = (None, None) if manifest["version"] == FIRST_VERSION else corpus.source(index)
    text = None if tokenizer is None else tokenizer.decode(ids)
    if as_json:
        marks = None if mask is None else mask.astype(int).tolist()
        place = {"document": index, "file": name, "line": line, "fields": fields}
        write_json({**place, "text": text, "ids": ids, "loss_mask": marks})
        return
    size = counted(len(ids), "token")
    if mask is not None:
        size += f", {mask.sum():,} of them in the loss"
    source = f"{name}:{line}" if name else "not stored, since an earlier bitmill made this corpus"
    lines = [f"document {index}: {size}", f"source: {source}"]
    lines += [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    write_lines([*lines, ""])
    write_text((" ".join(map(str, ids)) if text is None else text).encode() + b"\n")
    if text is None:
        click.echo("bitmill: these are ids; give the tokenizer with -t to see the text", err=True)
