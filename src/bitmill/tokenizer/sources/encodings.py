"""The well-known rank files, with the patterns and special tokens that their makers use."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from bitmill.tokenizer.patterns import well_known


class KnownEncoding(NamedTuple):
    checksum: str  # SHA-256 of the file
    pattern: str
    special_tokens: Callable[[], dict[str, int]]
    file: str | None = None  # the file's name on OpenAI's server


def _numbered(first: int, *names: str | Iterable[str]) -> dict[str, int]:
    """Tokens with consecutive ids. A string holds several names, separated by spaces."""
    flat = [name for part in names for name in (part.split() if isinstance(part, str) else part)]
    return {f"<|{name}|>": token_id for token_id, name in enumerate(flat, first)}


def _reserved(kind: str, start: int, stop: int) -> list[str]:
    return [f"{kind}reserved_special_token_{number}" for number in range(start, stop)]


def _gpt2() -> dict[str, int]:
    return _numbered(50256, "endoftext")


def _p50k_edit() -> dict[str, int]:
    return _gpt2() | _numbered(50281, "fim_prefix fim_middle fim_suffix")


def _cl100k() -> dict[str, int]:
    fill_in = _numbered(100257, "endoftext fim_prefix fim_middle fim_suffix")
    return fill_in | _numbered(100276, "endofprompt")


def _o200k() -> dict[str, int]:
    return _numbered(199999, "endoftext") | _numbered(200018, "endofprompt")


def _harmony() -> dict[str, int]:
    return _o200k() | _numbered(
        199998,
        "startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004",
        "channel start end message reserved_200009 reserved_200010 reserved_200011 call",
        (f"reserved_{token_id}" for token_id in range(200013, 201088)),
    )


def _llama3() -> dict[str, int]:
    return _numbered(
        128000,
        "begin_of_text end_of_text",
        _reserved("", 0, 2),
        "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id",
        "python_tag image",
        _reserved("", 2, 246),
    )


def _llama4() -> dict[str, int]:
    return _numbered(
        200000,
        "begin_of_text end_of_text fim_prefix fim_middle fim_suffix",
        "header_start header_end eom eot step",
        _reserved("text_post_train_", 0, 6),
        "python_start python_end finetune_right_pad",
        _reserved("text_post_train_", 8, 69),
        "image_start image_end",
        _reserved("vision_", 0, 2),
        "tile_x_separator tile_y_separator",
        _reserved("vision_", 2, 6),
        "image vision_reserved_special_token_6 patch",
        _reserved("vision_", 7, 1048),
        _reserved("reasoning_", 0, 8),
        "reasoning_thinking_start reasoning_thinking_end",
        _reserved("", 0, 904),
    )


def _qwen() -> dict[str, int]:
    return _numbered(151643, "endoftext im_start im_end", (f"extra_{n}" for n in range(205)))


_R50K = "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
_P50K = "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
_CL100K = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
_O200K = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_LLAMA3 = "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55"
_LLAMA4 = "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed"
_QWEN = "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186"

# When several encodings share a rank file, loading that file by its path gives the first of them.
TIKTOKEN_ENCODINGS = {
    "r50k_base": KnownEncoding(_R50K, well_known.GPT2, _gpt2, "r50k_base"),
    "gpt2": KnownEncoding(_R50K, well_known.GPT2, _gpt2, "r50k_base"),
    "p50k_base": KnownEncoding(_P50K, well_known.GPT2, _gpt2, "p50k_base"),
    "p50k_edit": KnownEncoding(_P50K, well_known.GPT2, _p50k_edit, "p50k_base"),
    "cl100k_base": KnownEncoding(_CL100K, well_known.CL100K, _cl100k, "cl100k_base"),
    "o200k_base": KnownEncoding(_O200K, well_known.O200K, _o200k, "o200k_base"),
    "o200k_harmony": KnownEncoding(_O200K, well_known.O200K, _harmony, "o200k_base"),
}
_OTHERS = (
    KnownEncoding(_LLAMA3, well_known.LLAMA3, _llama3),
    KnownEncoding(_LLAMA4, well_known.O200K, _llama4),
    KnownEncoding(_QWEN, well_known.QWEN, _qwen),
)


def encoding_with_checksum(checksum: str) -> KnownEncoding | None:
    known = (*TIKTOKEN_ENCODINGS.values(), *_OTHERS)
    return next((encoding for encoding in known if encoding.checksum == checksum), None)
