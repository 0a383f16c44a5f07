import msgspec

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.formats.tokenizer_json.stage import Component, Json, components
from bitmill.tokenizer.spec import Id

Ids = tuple[int, ...]


class _Named(msgspec.Struct):
    id: str


class _Piece(msgspec.Struct, rename={"sequence": "Sequence", "special_token": "SpecialToken"}):
    sequence: _Named | None = None
    special_token: _Named | None = None
    # The same two, as tokenizers 1.0 writes them.
    seq: str | None = None
    ids: tuple[Id, ...] | None = None


class _Token(msgspec.Struct):
    ids: tuple[Id, ...]


def read_template(fields: Json | None) -> tuple[Ids, Ids]:
    """The ids before and after a text."""
    prefix: Ids = ()
    suffix: Ids = ()
    in_pieces = False  # a template hands on its pieces apart, and the next takes them for texts
    for part in components(fields, "post-processor", "processors"):
        if part.type == "ByteLevel":
            continue  # it changes only offsets
        if part.type not in ("BertProcessing", "RobertaProcessing", "TemplateProcessing"):
            raise part.unsupported()
        if in_pieces:
            raise UnsupportedError(f"{part.type} after TemplateProcessing is not supported")
        if part.type == "TemplateProcessing":
            pieces = part.get("single", list[_Piece])
            (before, after), in_pieces = _around_text(pieces, part), len(pieces) > 1
        else:
            before, after = (part.get(name, tuple[str, Id])[1:] for name in ("cls", "sep"))
        prefix, suffix = before + prefix, suffix + after
    return prefix, suffix


def _around_text(pieces: list[_Piece], template: Component) -> tuple[Ids, Ids]:
    tokens = template.get("special_tokens", dict[str, _Token], {})

    def ids_of(piece: _Piece) -> Ids:
        if piece.ids is not None:
            return piece.ids
        name = piece.special_token and piece.special_token.id
        if name not in tokens:
            raise FormatError(f"the template uses the token {name!r}, and does not define it")
        return tokens[name].ids

    texts = [piece.sequence.id if piece.sequence else piece.seq for piece in pieces]
    if list(filter(None, texts)) != ["A"]:
        raise UnsupportedError(
            "a template that does not hold the text exactly once is not supported"
        )
    at = texts.index("A")
    before, after = (
        tuple(i for p in side for i in ids_of(p)) for side in (pieces[:at], pieces[at + 1 :])
    )
    return before, after
