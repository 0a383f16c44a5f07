"""GGUF files, written by the gguf package, and text to try them on."""

import random

import gguf
from sentencepiece import sentencepiece_model_pb2 as proto
from support import ATOMS

from bitmill.tokenizer import alphabet
from tools import vocabularies

BYTES = list(alphabet.CHARACTERS)


def write(folder, model, tokens, **values):
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(tokens)
    for name, value in values.items():
        getattr(writer, f"add_{name}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return folder / "model.gguf"


def hard_text(*extra):
    rng, atoms = random.Random(0), [*ATOMS, *"~^`+(…、가\u1c89", *extra]
    return "".join("".join(rng.choices(rng.sample(atoms, 4), k=6)) for _ in range(3000))


def pieces(name, file):
    model = proto.ModelProto.FromString(vocabularies.original(name, file).read_bytes())
    columns = {
        "token_scores": [p.score for p in model.pieces],
        "token_types": [p.type for p in model.pieces],
    }
    return [piece.piece for piece in model.pieces], columns, model
