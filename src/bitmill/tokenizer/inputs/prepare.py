"""`Tokenizer.prepare`: texts to the matrices that a model takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, get_args

import numpy as np

from bitmill.arguments import whole_number
from bitmill.errors import InputError
from bitmill.runtime import thread_count
from bitmill.tokenizer.alignment import I64, Aligned, Text
from bitmill.tokenizer.columns import objects_of, refuse_table
from bitmill.tokenizer.core import Core
from bitmill.tokenizer.inputs.options import End, Options
from bitmill.tokenizer.inputs.rows import PaddedRows, Padding, Rows, Side
from bitmill.tokenizer.inputs.truncation import Strategy, Truncation
from bitmill.tokenizer.spec import Spec
from bitmill.tokenizer.template import TemplateSlot

Texts = Text | Iterable[Text] | Iterable[Sequence[Text]]


def prepare(core: Core, texts: Texts, pairs: Texts | None, options: Options) -> dict[str, I64]:
    spec = core.lexicon.spec
    rows = make_rows(core, texts, pairs, options)
    width = padded_width(rows.lengths, spec, options)
    pad_id = spec.pad_id if options.pad_id is None else whole_number("pad_id", options.pad_id)
    if pad_id is None and (rows.lengths < width).any():
        raise InputError("the tokenizer has no padding token; pass pad_id, such as its eos_id")
    if pad_id is not None and pad_id >= 2**32:
        raise InputError(f"pad_id must be below 2**32, not {pad_id}")
    is_left = _is_left("padding_side", options.padding_side, spec.pads_left)
    padded = PaddedRows(rows, Padding(width, is_left, pad_id or 0))

    has_types = options.return_token_type_ids
    if has_types is None:
        has_types = bool(spec.suffix) and any(slot.type_id for slot in spec.pair_template or ())
    wishes = {
        "input_ids": True,
        "token_type_ids": has_types,
        "attention_mask": options.return_attention_mask,
        "special_tokens_mask": options.return_special_tokens_mask,
        "offset_mapping": options.return_offsets_mapping,
        "word_ids": options.return_word_ids,
        "sequence_ids": options.return_sequence_ids,
    }
    found = {name: padded.matrix(name) for name, is_wanted in wishes.items() if is_wanted}
    if options.return_length:
        found["length"] = np.full(len(rows.lengths), width, np.int64)
    if options.return_overflowing_tokens:
        found["overflow_to_sample_mapping"] = rows.samples
    return found


def make_rows(core: Core, texts: Texts, pairs: Texts | None, options: Options) -> Rows:
    spec = core.lexicon.spec
    slots = core.compiled.slots(is_pair=pairs is not None, with_ids=options.add_special_tokens)
    truncation = _truncation(spec, options, slots)
    sides = [_side(core, each, options) for each in (texts, pairs) if each is not None]
    counts = [len(side.aligned.ends) for side in sides]
    if counts[0] != counts[-1]:
        raise InputError(f"there are {counts[0]:,} texts and {counts[1]:,} pairs")
    return Rows(sides, slots, truncation, spec.trims)


def padded_width(lengths: I64, spec: Spec, options: Options) -> int:
    longest = int(lengths.max(initial=0))
    padding = _choice("padding", options.padding, "longest", "do_not_pad", "max_length")
    if padding == "do_not_pad":
        has_multiple = options.pad_to_multiple_of is not None
        if has_multiple or (lengths != longest).any():
            cause = "pad_to_multiple_of is set" if has_multiple else "the rows differ in length"
            raise InputError(f"{cause}, and padding is off; turn it on, or use encode_batch")
        return longest
    width = _max_length(spec, options) if padding == "max_length" else longest
    width += -width % _multiple(options)
    if longest > width:
        raise InputError(f"a row has {longest:,} tokens, more than max_length; turn truncation on")
    return width


def _truncation(spec: Spec, options: Options, slots: Sequence[TemplateSlot]) -> Truncation | None:
    added = sum(len(slot.ids) for slot in slots)
    texts = [slot.text for slot in slots if slot.text is not None]
    wish = options.max_length is not None if options.truncation is None else options.truncation
    strategy: Any = _choice(
        "truncation", wish, "longest_first", "do_not_truncate", *get_args(Strategy)
    )
    is_left = _is_left("truncation_side", options.truncation_side, spec.truncates_left)
    if whole_number("stride", options.stride) and not options.return_overflowing_tokens:
        raise InputError("stride is the overlap of overflowing rows; set return_overflowing_tokens")
    if strategy == "do_not_truncate":
        if options.max_length is not None and options.padding != "max_length":
            raise InputError('max_length does nothing without truncation or padding="max_length"')
        return None
    if strategy == "only_second" and 1 not in texts:
        raise InputError("truncation is only_second, and there are no pairs")
    if options.max_length is None and spec.max_length is None:
        return None  # a model without a maximum length takes any, as in transformers
    max_length = _max_length(spec, options)
    if max_length <= added:
        raise InputError(
            f"max_length is {max_length}, and leaves no room beside {added} special tokens"
        )
    if max_length % _multiple(options):
        raise InputError(f"max_length is {max_length}, not a multiple of pad_to_multiple_of")
    overflows = options.return_overflowing_tokens
    return Truncation(
        strategy, max_length - added, is_left, options.stride, overflows, texts == [1, 0]
    )


def _max_length(spec: Spec, options: Options) -> int:
    if options.max_length is not None:
        return whole_number("max_length", options.max_length)
    if spec.max_length is None:
        raise InputError("the model's config gives no maximum length; pass max_length")
    return spec.max_length


def _multiple(options: Options) -> int:
    multiple = options.pad_to_multiple_of
    return 1 if multiple is None else whole_number("pad_to_multiple_of", multiple, least=1)


def _choice(name: str, value: object, true: str, false: str, *others: str) -> str:
    chosen = (true if value else false) if isinstance(value, bool) else value
    if chosen not in (choices := dict.fromkeys([true, false, *others])):
        raise InputError(
            f"{name} must be True, False, {', '.join(map(repr, choices))}, not {value!r}"
        )
    return str(chosen)


def _is_left(name: str, side: End | None, default: bool) -> bool:
    if side not in (None, "left", "right"):
        raise InputError(f'{name} must be "left" or "right", not {side!r}')
    return default if side is None else side == "left"


def _side(core: Core, texts: Any, options: Options) -> Side:
    """Encode the first or the second texts. One text, or one list of words, is a batch of one."""
    refuse_table("prepare", texts)
    is_one = isinstance(texts, str | bytes)
    if not options.is_split_into_words:
        return _encoded(core, [texts] if is_one else texts, options)

    texts = list(objects_of(texts))
    samples = [texts] if texts and isinstance(texts[0], str | bytes) else texts
    if is_one or any(isinstance(sample, str | bytes) for sample in samples):
        raise TypeError("with is_split_into_words, each text must be a list of words")
    samples = list(map(list, samples))
    side = _encoded(core, [word for sample in samples for word in sample], options)
    sizes = np.array(list(map(len, samples)), np.int64)
    numbers = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    ends = np.append(0, side.aligned.ends)
    aligned = side.aligned._replace(words=numbers.repeat(np.diff(ends)), ends=ends[sizes.cumsum()])
    return side._replace(aligned=aligned)


def _encoded(core: Core, texts: Any, options: Options) -> Side:
    parse, threads = options.parse_special_tokens, thread_count(options.threads)
    if not (options.return_offsets_mapping or options.return_word_ids):
        batch = core.encode_batch(texts, False, parse, threads)
        return Side(Aligned(batch.ids, batch.starts[:0], batch.starts[:0], batch.starts[1:]))
    texts = tuple(objects_of(texts))
    aligned = core.aligner.many(texts, parse, threads)
    return Side(aligned, core.aligner.spaces(aligned, texts) if core.lexicon.spec.trims else None)
