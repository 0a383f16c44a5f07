"""Which tokens llama.cpp seeks in a text. It overrules the file for some, by their names."""

import numpy as np

from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.formats.sentencepiece import PieceType
from bitmill.tokenizer.spec import AddedToken

# These are control tokens, whatever the file says.
_ENDINGS = (
    "<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> "
    "<eos> <turn|> <|tool_response> <｜end▁of▁sentence｜>"
)
# And so is one of each of these, unless the file gives an id under one of the keys.
_BY_ROLE = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_ALWAYS_SOUGHT = "<|channel|> <|message|> <|start|> <|constrain|>"


def special_tokens(file: Metadata) -> tuple[AddedToken, ...]:
    tokens, types = file.tokens, file.types.copy()
    ids = dict(zip(tokens, range(len(tokens)), strict=True))

    def found(texts: str) -> list[int]:
        return [ids[text] for text in texts.encode().split() if text in ids]

    types[found(_ENDINGS)] = PieceType.CONTROL
    for roles, texts in _BY_ROLE.items():
        if all(file.token_id(role) is None for role in roles.split()):
            types[found(texts)[:1]] = PieceType.CONTROL
    types[found(_ALWAYS_SOUGHT)] = PieceType.USER_DEFINED
    if found("<|call|> <|calls|>") and found("<|return|> <|flush|>"):
        types[found("<|end|>")] = PieceType.USER_DEFINED
    if found("<|tool_response>"):
        types[found("</s>")] = PieceType.NORMAL

    sought = np.isin(types, [PieceType.CONTROL, PieceType.UNKNOWN, PieceType.USER_DEFINED])
    numbers = np.flatnonzero(sought).tolist()
    lstrip, rstrip = [], set()
    name, kinds = (
        file.text("general.name").lower(),
        {file.text("pre"), file.text("general.architecture")},
    )
    if kinds & {"jina-v2-de", "jina-v2-es", "jina-v2-code", "nomic-bert-moe", "jina-bert-v3"}:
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
