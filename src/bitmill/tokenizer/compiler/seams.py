"""Proves where a text can be cut without changing its ids (seams.h)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bitmill.image.tables import Tables
from bitmill.tokenizer.compiler.step import Codes, Step, pairs
from bitmill.tokenizer.compiler.tables import bit_table, code_table
from bitmill.tokenizer.unicode.charset import CharSet, Mask, Partition

_SURROGATES = CharSet.between(0xD800, 0xDFFF)


class ModelCuts(NamedTuple):
    """Where the model itself allows a cut."""

    before: CharSet
    joined: Mask  # the exceptions, indexed by the low bytes of the two characters


def seam_tables(steps: Sequence[Step], model: ModelCuts | None) -> Tables:
    """Build the tables of seams.

    A cut is a seam if it is harmless to each step up to one that ends a piece there anyway, or if
    it is harmless to all steps and the model allows it.
    """
    steps = list(_cautious(steps))
    distinctions: list[CharSet | Partition] = [_SURROGATES, *([model.before] if model else [])]
    for step in steps:
        distinctions += [step.unstable, *step.distinctions, *(b.chars for b in step.becomes)]
    partition = Partition.by(distinctions)
    if len(partition.examples()) > 256:  # too many for a byte: do without seams
        partition, steps, model = Partition.by([]), [], None

    # Steps rewrite characters. So a class has a "view" for each character that it may have become
    # by the time a step sees it.
    codes = examples = partition.examples()
    owners = np.arange(len(codes))
    stable = ~_SURROGATES.holds(codes)
    harmless = pairs(stable, stable)
    allowed = np.zeros_like(harmless)
    for step in steps:
        steady = ~(step.unstable.holds(codes) | step.unstable.holds(examples[owners]))
        stable &= steady
        harmless &= pairs(steady, steady) & (step.cutting is not None)
        if step.cutting:
            cutting = step.cutting(codes)
            harmless &= cutting.harmless
            allowed |= harmless & cutting.forced
        views, codes = _after(step, codes)
        owners, stable = owners[views], stable[views]
        harmless, allowed = harmless[np.ix_(views, views)], allowed[np.ix_(views, views)]

    joined = np.zeros((256, 256), bool)
    if model and not allowed.any():
        allowed, joined = harmless & model.before.holds(codes), model.joined.copy()
    owns = np.equal.outer(np.arange(len(examples)), owners)
    return {
        "classes": code_table(partition),
        "may_follow": (~(owns @ ~stable)).astype(np.uint8),
        "allowed": (~(owns @ ~allowed @ owns.T)).astype(np.uint8),
        "joined": bit_table(_with_tokens(joined, steps)),
    }


def _cautious(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield each step, with the further restrictions that the later steps require."""
    for index, step in enumerate(steps):
        later = steps[index + 1 :]
        if any(other.knows_start for other in later):  # a piece must not begin right at a seam
            step = replace(step, words=step.tokens)
        doubtful = [change.chars for change in step.becomes if not change.surely]
        # Then what follows a character is not known either, and the views must not multiply.
        if doubtful and any(s.looks_ahead or not all(b.surely for b in s.becomes) for s in later):
            step = replace(step, becomes=(), unstable=CharSet.union([step.unstable, *doubtful]))
        yield step


def _after(step: Step, codes: Codes) -> tuple[Codes, Codes]:
    """Return the views after a step: the earlier view that each comes from, and its character."""
    views, changed = [np.arange(len(codes))], [codes.copy()]
    for chars, char, surely in step.becomes:
        affected = np.flatnonzero(chars.holds(codes))
        if surely:
            changed[0][affected] = ord(char)
        else:
            views.append(affected)
            changed.append(np.full(len(affected), ord(char)))
    return np.concatenate(views), np.concatenate(changed)


def _with_tokens(joined: Mask, steps: Sequence[Step]) -> Mask:
    """Add to `joined` the pairs of input characters that an added token may depend on.

    It is indexed by the low bytes of the two characters.
    """
    for step in reversed(steps):
        for chars, char, _ in step.becomes:
            lows = [code & 0xFF for a, b in chars.spans() for code in range(a, min(b, a + 256))]
            joined[lows, :] |= joined[ord(char) & 0xFF, :]
            joined[:, lows] |= joined[:, [ord(char) & 0xFF]]
        low = np.frombuffer("".join(step.tokens).encode("utf-32-le"), np.uint8)[::4]
        continues = np.ones(len(low), bool)
        continues[np.cumsum([len(token) for token in step.tokens], dtype=np.int64) - 1] = False
        inner = np.flatnonzero(continues)
        joined[low[inner], low[inner + 1]] = True
        joined[:, [ord(word[0]) & 0xFF for word in step.words]] = True
        joined[[ord(word[-1]) & 0xFF for word in step.words], :] = True
    return joined
