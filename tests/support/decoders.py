"""Small tokenizers with a chosen chain of decoders."""

from support import load
from support.families import numbered

FUSE, FALLBACK = {"type": "Fuse"}, {"type": "ByteFallback"}
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 2}


def replacing(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def with_decoders(tokens, *decoders):
    model = {"type": "WordLevel", "vocab": numbered(tokens), "unk_token": tokens[0]}
    decoder = {"type": "Sequence", "decoders": decoders} if decoders else None
    return load({"model": model, "decoder": decoder})
