"""The outline of source code in any language, from its indentation and brackets."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from bitmill.tokenizer.cutting.code_lines import Line, logical_lines
from bitmill.tokenizer.cutting.outline import Block

_COMMENT = re.compile(r"#(?!\[|(?:include|define|undef|if|ifn?def|else|endif)\b)|//|/\*|;;")
_COMMENT_OUTSIDE_BRACKETS = ("--", ";", "%")  # inside them, these are more often operators
_DECORATOR = re.compile(r"@|#\[|\[[A-Z].*\]$|template\s*<")
_CONTINUATION = re.compile(
    r"[)\]}]|(?:else|elif|elsif|elseif|except|catch|finally|rescue|ensure|when|where|then|do"
    r"|begin|end|fi|done|esac)\b(?!\s*[=.])"
)
_RETURN_TYPE = re.compile(r"\w[\w\s*&:<>]*")
_SIGNATURE = re.compile(r"[\w:]+\s*\(")
_DEEPEST = 60


class _Tie(IntEnum):
    """How firmly a statement belongs with the one before it. The weakest ties are cut first."""

    NONE = 0
    COMMENT = 1
    DECORATOR = 2
    CONTINUATION = 3


class _Statement(NamedTuple):
    """A line, and the deeper ones that follow it."""

    line: Line
    is_comment: bool
    inner: list["_Statement"]


def outline_of_code(text: str) -> list[Block]:
    """Find the blocks of a text whose lines end with LF or CRLF."""
    statements = _nested(logical_lines(text))
    return _grouped([_block(each) for each in statements], _ties(statements))


def _nested(lines: Sequence[Line]) -> list[_Statement]:
    """A comment lies at the level of the next code, however it is indented."""
    top: list[_Statement] = []
    comments: list[_Statement] = []
    around: list[_Statement] = []
    for line in lines:
        if _is_comment(line):
            comments.append(_Statement(line, True, []))
            continue
        while around and (around[-1].line.level >= line.level or len(around) > _DEEPEST):
            around.pop()
        statement = _Statement(line, False, [])
        (around[-1].inner if around else top).extend([*comments, statement])
        around.append(statement)
        comments.clear()
    return top + comments


def _is_comment(line: Line) -> bool:
    if line.text.startswith(_COMMENT_OUTSIDE_BRACKETS) and line.level[0] == 0:
        return True
    return bool(_COMMENT.match(line.text))


def _block(statement: _Statement) -> Block:
    line, _, inner = statement
    head = Block(line.start, line.start, line.end)
    if not inner:
        return head
    return _joined(_grouped([head, *map(_block, inner)], [_Tie.COMMENT, *_ties(inner)]))


def _ties(statements: Sequence[_Statement]) -> list[_Tie]:
    """Return the tie between each two neighbours. One between statements passes over comments."""
    ties = [_tie_by_comment(above, below) for above, below in pairwise(statements)]
    code = [index for index, statement in enumerate(statements) if not statement.is_comment]
    for above, below in pairwise(code):
        if tie := _tie_in_code(statements[above], statements[below].line):
            ties[above:below] = [tie] * (below - above)
    return ties


def _tie_by_comment(above: _Statement, below: _Statement) -> _Tie:
    step = below.line.level[1] - above.line.level[1]
    introduces = above.is_comment and step >= 0 and not below.line.follows_blank
    trails = below.is_comment and step > 0
    return _Tie.COMMENT if introduces or trails else _Tie.NONE


def _tie_in_code(above: _Statement, below: Line) -> _Tie:
    before, text = above.line.text, below.text
    if _CONTINUATION.match(text):
        return _Tie.CONTINUATION
    if text[0] == "{" and before[0] != "{" and before[-1] not in ",;}":
        return _Tie.CONTINUATION
    if _DECORATOR.match(before) and not before.endswith((";", "}", " {")):
        return _Tie.DECORATOR
    is_adjacent = not (above.inner or below.follows_blank or _CONTINUATION.match(before))
    if is_adjacent and _RETURN_TYPE.fullmatch(before) and _SIGNATURE.match(text):
        return _Tie.DECORATOR
    return _Tie.NONE


def _grouped(blocks: list[Block], ties: list[_Tie]) -> list[Block]:
    """Join the blocks that are tied together, the firmest first."""
    while firmest := max(ties, default=_Tie.NONE):
        runs = [[blocks[0]]]
        for block, tie in zip(blocks[1:], ties, strict=True):
            if tie == firmest:
                runs[-1].append(block)
            else:
                runs.append([block])
        blocks, ties = list(map(_joined, runs)), [tie for tie in ties if tie != firmest]
    return blocks


def _joined(parts: list[Block]) -> Block:
    first, last = parts[0], parts[-1]
    return first if first is last else Block(first.start, first.start, last.end, parts)
