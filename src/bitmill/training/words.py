"""Decides what counts as a word in training."""

from msgspec.structs import replace

from bitmill.tokenizer.core import Core
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.spec import Dialect, Fuse, Pattern, Spec, Split, WordLevel
from bitmill.tokenizer.tokenizer import core_of
from bitmill.tokenizer.vocabulary import Vocabulary


def word_splitter(spec: Spec, *, finds_special: bool) -> Core:
    """Compile the steps before the model. The corpus's special tokens may count as plain text.

    If the steps leave a text whole, as Llama 2's do, it is also split at spaces and newlines. No
    token then spans such a place, so the model finds the same words without being told.
    """
    steps = Spec(
        spec.reference,
        WordLevel(Vocabulary.of_texts([]), None),  # so that the compiler fuses no step with a model
        spec.pre_tokenizers,
        spec.normalizers,
        (Fuse(),),
        added_tokens=tuple(t for t in spec.added_tokens if finds_special or not t.special),
        longest_token_first=spec.longest_token_first,
    )
    core = core_of(from_spec(steps))
    pieces = core.splitter.split("x x x", False)
    if len(pieces) != 1:
        return core
    before, between, *_, after = [*pieces[0].lower().split("x"), "", ""][:4]
    marker = pieces[0][len(before) + 1] if len(between) == 1 else " "
    space = rf" \x{{{ord(marker):X}}}"
    word = rf"[^{space}\n]+[{space}]*" if after else rf"[{space}]*[^{space}\n]+"
    split = Split(Pattern(rf"{word}|[{space}]+|\n+", Dialect.RUST))
    return core_of(from_spec(replace(steps, pre_tokenizers=(*steps.pre_tokenizers, split))))
