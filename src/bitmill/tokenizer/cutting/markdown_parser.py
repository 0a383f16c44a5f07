"""markdown-it with only its block rules, guarded against deep nesting and repeated scanning."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, paragraph

_DEEPEST = 60  # a list and its item each count
_DEEPEST_WINDOW = 4  # the retries of nested quotes multiply


def _too_deep(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Stop nesting before the parser's own limit, at which it skips the rest of the text."""
    return state.level >= _DEEPEST and paragraph(state, line, end, silent)


def _quote_in_window(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Show the rule for quotes only a few lines, and more if the quote takes them all.

    It scans up to the next blank line, however soon the quote ends, which can take quadratic time.
    """
    size, kept = 16, len(state.tokens)
    while state.level < _DEEPEST_WINDOW and line + size < end:
        if not blockquote(state, line, line + size, silent):
            return False
        if state.line < line + size - 1:
            return True
        del state.tokens[kept:]
        size, state.line = 8 * size, line
    return False


PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * _DEEPEST, "inline_definitions": True})
PARSER.enable("table").disable(["inline", "text_join"])
PARSER.block.ruler.before("blockquote", "too_deep", _too_deep)
PARSER.block.ruler.before("blockquote", "quote_in_window", _quote_in_window)
PARSER.parse("The rules are compiled on first use, which must happen before threads share them.")
