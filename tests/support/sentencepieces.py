"""Small random SentencePiece models."""

from sentencepiece import sentencepiece_model_pb2 as proto

from support import (
    char_map,
)

ATOMS = [*"aaabbo    ▁\n\x7f.1<я中中文é²", "e\u0301", "ooo", "<s>"]
RULES = {"\n": " ", "\x7f": "", "e\u0301": "é", "²": " 2  a", "ab": "b", "abo": "中 ", " .": "."}
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


def random_model(rng, atoms, kind):
    model = proto.ModelProto()
    trainer, normalizer = model.trainer_spec, model.normalizer_spec
    trainer.model_type, trainer.byte_fallback = kind, rng.random() < 0.4
    trainer.treat_whitespace_as_suffix = rng.random() < 0.15
    for name in ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"):
        setattr(normalizer, name, rng.random() < 0.75)
    if rng.random() < 0.5:
        normalizer.precompiled_charsmap = char_map(RULES)
    if rng.random() < 0.1:
        model.denormalizer_spec.precompiled_charsmap = char_map(RULES)

    letters = sorted(set("".join(atoms)) | {"▁"})
    pieces = {char: NORMAL for char in letters if rng.random() < 0.85}
    for _ in range(40):
        parts = rng.choices([*pieces, *letters], k=2)
        pieces["".join(parts)[:8]] = NORMAL
    for odd_type in (USER_DEFINED, UNUSED):
        pieces |= dict.fromkeys(rng.sample(list(pieces), rng.choice([0, 0, 3])), odd_type)
    pieces |= {"<unk>": UNKNOWN, "<s>": CONTROL, "ab": NORMAL}
    pieces |= {f"<0x{byte:02X}>": BYTE for byte in range(256 * trainer.byte_fallback)}
    scale = rng.choice([12, 12, 3000])  # large scores soon make the running score start again
    scores = [-rng.random() * scale for _ in range(rng.choice([3, 100]))]
    for text, piece_type in pieces.items():
        model.pieces.add(piece=text, score=rng.choice(scores), type=piece_type)
    return model.SerializeToString()
