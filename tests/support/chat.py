"""Small tokenizers for chats, in bitmill and in transformers."""

from functools import cache
from itertools import groupby

import bitmill
from support import added, config, reference


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


@cache
def byte_pair(special, ordinary=()):
    """A tokenizer in bitmill and in transformers, with the bytes and these added tokens."""
    import transformers

    tokens = [added(text, special=text in special) for text in (*special, *ordinary)]
    backend = reference(config(merges=(), added_tokens=tokens))
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>"
    )
    return bitmill.load(theirs), theirs


def masked(tok, ids, mask):
    """The text of each stretch that the mask holds."""
    stretches = groupby(zip(ids, mask, strict=True), key=lambda pair: pair[1])
    return [tok.decode([number for number, _ in pairs]) for holds, pairs in stretches if holds]
