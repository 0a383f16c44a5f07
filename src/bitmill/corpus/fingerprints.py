"""Matches a corpus's fingerprint with a tokenizer.

A fingerprint covers a whole Spec, so it changed for a model whose padding side or named templates
were once overlooked. The ids of its texts did not, and so a corpus that was begun then may go on.
"""

from itertools import product

import bitmill
from bitmill.image.cache import cached_images
from bitmill.image.file import digest
from bitmill.tokenizer.formats.config_files import ROLES
from bitmill.tokenizer.tokenizer import Tokenizer, core_of


def cached_tokenizer(fingerprint: str) -> Tokenizer | None:
    """The tokenizer with this fingerprint, if this machine's cache of images has it."""
    for path, sections in cached_images():
        if digest(sections.get("spec")) == fingerprint:
            return bitmill.load(path)
    return None


def once_had_fingerprint(tokenizer: Tokenizer, fingerprint: str) -> bool:
    """Whether the fingerprint is the tokenizer's, apart from settings that never change any ids."""
    spec = core_of(tokenizer).compiled.spec
    overlooked = {
        "pads_left": False,
        "truncates_left": False,
        "max_length": None,
        "bos_id": None,
        "eos_id": None,
        "pad_id": None,
        "named_tokens": {n: text for n, text in spec["named_tokens"].items() if n in ROLES},
        "chat_templates": {n: text for n, text in spec["chat_templates"].items() if n == "default"},
    }
    choices = [[{}, {key: value}] for key, value in overlooked.items() if spec[key] != value]
    return any(
        digest(spec | {key: value for part in parts for key, value in part.items()}) == fingerprint
        for parts in product(*choices)
    )
