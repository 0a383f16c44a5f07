"""Lays out the steps between the text and the model (splitter.cpp)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bitmill.image.spec_codec import to_plain
from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.compiled import make_splitter
from bitmill.tokenizer.compiler.added_tokens import added_tokens_step
from bitmill.tokenizer.compiler.normalizers import normalizer_steps
from bitmill.tokenizer.compiler.pre_tokenizers import pre_tokenizer_steps
from bitmill.tokenizer.compiler.seams import ModelCuts, seam_tables
from bitmill.tokenizer.compiler.step import Step
from bitmill.tokenizer.growth import Allowance
from bitmill.tokenizer.spec import AddedToken, Normalizer, Spec


class Plan(NamedTuple):
    steps: list[Step]
    normalized_tokens: dict[int, str]  # the added tokens that the normalizer changes


def plan_steps(spec: Spec) -> Plan:
    normalizers = [step for each in spec.normalizers for step in normalizer_steps(each)]
    raw = [token for token in spec.added_tokens if not token.normalized]
    late = [token for token in spec.added_tokens if token.normalized]
    changed = {}
    if late and normalizers:
        changed = _normalized_texts(late, _running(normalizers))
        late = [replace(t, text=text) for t in late if (text := changed.get(t.id, t.text))]
    steps = [
        *([added_tokens_step(raw, longest_first=spec.longest_token_first)] if raw else []),
        *normalizers,
        *([added_tokens_step(late)] if late else []),
        *pre_tokenizer_steps(spec.pre_tokenizers),
    ]
    return Plan(steps, changed)


def _normalized_texts(
    tokens: Sequence[AddedToken], normalize: Callable[[str], str]
) -> dict[int, str]:
    """The new text of each token that changes, by id. The limit on growth holds for their sum."""
    allowance = Allowance("normalizers")
    allowance.earn([token.text for token in tokens])
    changed = {}
    for token in tokens:
        if (text := normalize(token.text)) != token.text:
            allowance.spend(len(text) - len(token.text))
            changed[token.id] = text
    return changed


def splitter_tables(
    steps: Sequence[Step], model_cuts: ModelCuts | None = None, *, any_bytes: bool = False
) -> Tables:
    return {
        "steps": len(steps),
        **{
            f"step{index}": {"kind": step.kind, "replaces": step.replaces, **step.tables}
            for index, step in enumerate(steps)
        },
        "seams": seam_tables(steps, model_cuts),
        "takes_any_bytes": any_bytes,
    }


def normalizing(normalizers: Sequence[Normalizer]) -> Callable[[str], str]:
    return _running([step for each in normalizers for step in normalizer_steps(each)])


def _running(steps: Sequence[Step]) -> Callable[[str], str]:
    image = Image()
    image.add(splitter_tables(steps))
    matchers = [to_plain(step.matcher) for step in steps if step.matcher]
    splitter = make_splitter(image.arrays, matchers, "portable", 1 << 20)
    return lambda text: "".join(splitter.split(text, False))
