"""`bitmill train`: learns a vocabulary from files."""

import errno
import os
import time
from pathlib import Path
from typing import Any

import click

import bitmill
from bitmill.cli.input_report import note_unused_field, report_inputs
from bitmill.cli.options import Count, bad_record_option, layout_options, threads_option
from bitmill.cli.reading.remarks import Remarks
from bitmill.cli.system import expanded, unwinding_on_signals
from bitmill.cli.terminal import counted, write_json, write_lines
from bitmill.errors import blaming


@click.command()
@click.argument("inputs", nargs=-1, required=True)
@click.option(
    "-o",
    "--out",
    required=True,
    metavar="FILE",
    help="The tokenizer.json to write, a folder (ending in /) for it and its config, or an "
    "image NAME.bitmill.",
)
@click.option(
    "--vocab-size",
    type=Count(),
    required=True,
    help="The size of the vocabulary, including special tokens, such as 32k.",
)
@click.option(
    "--model",
    type=click.Choice(["bpe", "sentencepiece-bpe", "unigram", "wordpiece"]),
    help="The family.  [default: that of --like or --extend, or else bpe, which is byte-level]",
)
@click.option(
    "--like",
    metavar="SOURCE",
    help="Keep this tokenizer's family, rules and special tokens, with a new vocabulary.",
)
@click.option(
    "--pattern",
    help="The split pattern of bpe: gpt2, cl100k, llama3, qwen, o200k, tekken, or a regex.  "
    "[default: gpt2]",
)
@click.option(
    "--special-token",
    "special_tokens",
    multiple=True,
    help="A special token to add. Can be repeated.",
)
@click.option(
    "--min-frequency",
    type=int,
    default=0,
    help="Do not merge pairs that occur fewer times than this.",
)
@click.option(
    "--max-token-length",
    type=int,
    help="New tokens have fewer characters than this, or bytes in bpe.",
)
@click.option(
    "--limit-alphabet", type=int, help="Add only this many characters, the most frequent."
)
@click.option(
    "--max-words",
    type=Count(),
    help="Cap the memory by keeping only this many distinct words, the most frequent.",
)
@click.option(
    "--extend", metavar="SOURCE", help="Add tokens to this BPE tokenizer, keeping all of its ids."
)
@layout_options
@bad_record_option
@threads_option
@click.option("--json", "as_json", is_flag=True, help="Write the summary as a JSON object.")
def train(inputs: tuple[str, ...], out: str, as_json: bool, **options: Any) -> None:
    """Learn a vocabulary: BPE, Unigram or WordPiece.

    INPUTS are files, folders, globs and URLs, as for `bitmill corpus`.
    """
    from bitmill.documents.layout import Layout
    from bitmill.documents.selection import select
    from bitmill.training.sources import Reported

    started, path = time.perf_counter(), _checked_target(out, inputs, options["like"])
    layout = Layout(**{name: options[name] for name in Layout._fields if name in options})
    layout.check()
    if not (options["model"] or options["like"]):  # as in train_bpe
        options["special_tokens"] = list(dict.fromkeys(options["special_tokens"]))
    with unwinding_on_signals():
        selection, remarks = select(inputs, layout), Remarks()
        as_image = path.suffix.lower() == ".bitmill"
        for name in ("like", "extend"):
            if options[name] is not None:
                options[name] = bitmill.load(options[name])
                if not as_image:
                    _check_savable(options[name], extends=name == "extend")
        tok = bitmill.train(files=Reported(selection, remarks.skip), **options)
        (tok.save if as_image else tok.save_json)(out)
    seconds = time.perf_counter() - started
    files: dict[str, int] = dict(selection.kinds.most_common())
    note_unused_field(files)
    if as_json:
        facts = {"out": str(path), "vocab_size": tok.vocab_size, "seconds": seconds}
        rejected = {"rejected": remarks.skipped} if options["on_bad_record"] == "skip" else {}
        write_json({**facts, "files": files, "left_out": selection.left_out, **rejected})
        return
    lines = [f"{path}: {counted(tok.vocab_size, 'token')}, learned in {seconds:,.1f} s"]
    lines += report_inputs(files, selection.left_out)
    if remarks.skipped:
        lines.append(f"skipped {counted(remarks.skipped, 'bad record')}, listed on standard error")
    if tok.vocab_size < options["vocab_size"]:
        lines.append(f"the corpus is too small for {options['vocab_size']:,} tokens")
    write_lines(lines)


def _check_savable(base: "bitmill.Tokenizer", *, extends: bool) -> None:
    """Refuse before training, and not after it, rules that a tokenizer.json cannot hold."""
    from bitmill.tokenizer.export import stages
    from bitmill.tokenizer.export.sentencepiece import restated
    from bitmill.tokenizer.tokenizer import core_of
    from bitmill.training.blanks import emptied, family_of

    lexicon = core_of(base).lexicon
    family_of(lexicon.spec.model)
    spec = lexicon.spec if extends else emptied(lexicon, [])
    with blaming("the result could be saved only as an image, with --out NAME.bitmill"):
        spec = restated(spec)
        for stage in stages.normalizer, stages.pre_tokenizer, stages.decoder:
            stage(spec)


def _checked_target(out: str, inputs: tuple[str, ...], like: str | None) -> Path:
    """Check that the output can be written, so that a mistake shows before the training starts."""
    from bitmill.tokenizer.export.saving import file_of

    path = file_of(out)
    if path.suffix.lower() == ".tiktoken":
        raise click.UsageError("for a rank file, train to NAME.json and then run `bitmill convert`")
    inputs += (str(file_of(like)),) if like else ()
    if path.exists() and any(
        Path(name).exists() and path.samefile(name) for name in expanded(inputs)
    ):
        raise click.UsageError(f"{out} is an input, and would be overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return path
