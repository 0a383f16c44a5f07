"""The check of an argument that several integrations take."""

from bitmill.tokenizer.tokenizer import Tokenizer


def check_tokenizer(tok: object) -> None:
    if not isinstance(tok, Tokenizer):
        kind = f"{type(tok).__module__.partition('.')[0]}.{type(tok).__name__}"
        raise TypeError(
            f"expected a bitmill Tokenizer, not {kind.removeprefix('builtins.')}; "
            "bitmill.load makes one"
        )
