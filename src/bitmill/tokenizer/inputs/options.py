"""The options of `Tokenizer.prepare`."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, TypedDict

from bitmill.tokenizer.inputs.truncation import Strategy

End = Literal["left", "right"]


class PrepareOptions(TypedDict, total=False):
    """The keywords as an IDE and a type checker see them. `Options` has their defaults."""

    max_length: int | None
    truncation: bool | Strategy | Literal["do_not_truncate"] | None
    truncation_side: End | None
    stride: int
    padding: bool | Literal["longest", "max_length", "do_not_pad"]
    padding_side: End | None
    pad_to_multiple_of: int | None
    pad_id: int | None
    is_split_into_words: bool
    return_attention_mask: bool
    return_token_type_ids: bool | None
    return_overflowing_tokens: bool
    return_special_tokens_mask: bool
    return_offsets_mapping: bool
    return_word_ids: bool
    return_sequence_ids: bool
    return_length: bool
    add_special_tokens: bool
    parse_special_tokens: bool | None
    threads: int | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options with their defaults. None leaves a choice to the model's config."""

    max_length: int | None = None
    truncation: bool | Strategy | Literal["do_not_truncate"] | None = None
    truncation_side: End | None = None
    stride: int = 0
    padding: bool | Literal["longest", "max_length", "do_not_pad"] = True
    padding_side: End | None = None
    pad_to_multiple_of: int | None = None
    pad_id: int | None = None
    is_split_into_words: bool = False
    return_attention_mask: bool = True
    return_token_type_ids: bool | None = None
    return_overflowing_tokens: bool = False
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_word_ids: bool = False
    return_sequence_ids: bool = False
    return_length: bool = False
    add_special_tokens: bool = True
    parse_special_tokens: bool | None = None
    threads: int | None = None


def checked_options(given: PrepareOptions) -> Options:
    known = list(PrepareOptions.__annotations__)
    for name in given:
        if name not in known:
            near = " or ".join(map(repr, get_close_matches(name, known)))
            hint = f"did you mean {near}?" if near else f"it has {', '.join(known)}"
            raise TypeError(f"prepare has no option {name!r}; {hint}")
    return Options(**given)
