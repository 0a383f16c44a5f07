"""Finds the added tokens that llama.cpp matches in text. It overrides some types by token name."""

import numpy as np

from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.formats.sentencepiece import PieceType
from bitmill.tokenizer.spec import AddedToken

# These are control tokens, whatever the file says.
_ENDINGS = (
    "<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> "
    "<eos> <turn|> <|tool_response> <｜end▁of▁sentence｜> <|eot|> [e~[ <|ifm|im_end|>"
)
_ENDINGS_OF_FLINT = "<|user|> <|observation|>"
# So is the first token found in each of these lists, unless the file has an id for that role.
_BY_ROLE = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_ALWAYS_SOUGHT = "<|channel|> <|message|> <|start|> <|constrain|>"
# If the vocabulary has one of these, `</s>` is an ordinary token.
_BESIDE_PLAIN_END = (b"<|tool_response>", b'<rfl:parameter name="')
_ROLES_THAT_END = ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep")
# With these, `<mask>` strips the spaces before it.
_STRIPPING_PRE_NAMES = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")
_STRIPPING_ARCHITECTURES = ("nomic-bert-moe", "jina-bert-v3")


def special_tokens(file: Metadata) -> tuple[AddedToken, ...]:
    tokens, types = file.tokens, file.types.copy()
    ids = dict(zip(tokens, range(len(tokens)), strict=True))

    def found(texts: str) -> list[int]:
        return [ids[text] for text in texts.encode().split() if text in ids]

    types[found(_ENDINGS)] = PieceType.CONTROL
    if file.model in ("gpt2", "whitespace") and file.text("pre") == "flint":
        types[found(_ENDINGS_OF_FLINT)] = PieceType.CONTROL
    for roles, texts in _BY_ROLE.items():
        if all(file.token_id(role) is None for role in roles.split()):
            types[found(texts)[:1]] = PieceType.CONTROL
    types[found(_ALWAYS_SOUGHT)] = PieceType.USER_DEFINED
    if found("<|call|> <|calls|>") and found("<|return|> <|flush|>"):
        types[found("<|end|>")] = PieceType.USER_DEFINED
    ends_as_plamo = any(file.token_id(role) in found("<|plamo:eos|>") for role in _ROLES_THAT_END)
    if ends_as_plamo or any(text in ids for text in _BESIDE_PLAIN_END):
        types[found("</s>")] = PieceType.NORMAL

    sought = np.isin(types, [PieceType.CONTROL, PieceType.UNKNOWN, PieceType.USER_DEFINED])
    numbers = np.flatnonzero(sought).tolist()
    lstrip, rstrip = [], set()
    name = file.text("general.name").lower()
    if any(part in file.text("pre") for part in _STRIPPING_PRE_NAMES) or any(
        part in file.text("general.architecture") for part in _STRIPPING_ARCHITECTURES
    ):
        lstrip = found("<mask>")
    elif "phi-3" in name or "phi3" in name:
        rstrip = set(numbers) - set(found("<unk> <s> <|endoftext|>"))
    elif "modern-bert" in name:
        lstrip = found("[MASK]")
    return tuple(
        AddedToken(
            tokens[number].decode(errors="replace"),
            number,
            special=bool(types[number] != PieceType.USER_DEFINED),
            lstrip=number in lstrip,
            rstrip=number in rstrip,
        )
        for number in numbers
    )
