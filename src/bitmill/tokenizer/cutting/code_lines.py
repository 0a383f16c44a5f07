"""Finds the logical lines of source code in any language, and how deep each one lies."""

import re
from itertools import accumulate
from typing import NamedTuple

# A line break inside one of these does not end a logical line, and a bracket does not count.
_IN_ANY_LANGUAGE = r"""
    \\\r?[\s\S]
  | \"\"\"(?:[^"\\]++|\\[\s\S]|"(?!""))*+(?:\"\"\")?
  | '''(?:[^'\\]++|\\[\s\S]|'(?!''))*+(?:''')?
  | "(?<=R")(?P<tag>\w{0,16})\([\s\S]*?(?:\)(?P=tag)"|\Z)  # C++'s raw string
  | \#(?<=\br\#)(?P<hashes>\#{0,8})"[\s\S]*?(?:"\#(?P=hashes)|\Z)  # Rust's
  | "(?:[^"\\\n]++|\\\r?[\s\S])*+"
  | '(?<![&<]')(?:[^'\\\n]++|\\\r?[\s\S])*+'
  | "(?:(?<=[=(]")|(?<=[=\w][ ]"))(?:[^"\\]++|\\[\s\S])*+"(?=[;,).]|\r?\n)  # on several lines
  | <<[-~<]?[ ]?['"]?(?P<word>[A-Z][A-Z_]++).{0,200}\n(?:.*\n){0,500}?[ \t]*(?P=word)(?=;?\r?$)
"""
_LIKE_PYTHON = r"\#(?<![$\{]\#).*"
_LIKE_C = r"""
    //.* | \#(?<!\S\#)[ ].* | --(?<!\S--)[ ].*
  | /\*(?<![\w"/.*]/\*)[\s\S]*?(?:\*/|\Z)
  | `(?:[^`\\]++|\\(?!`[),;\r\n])[\s\S]|\\)*+`
  | /(?:(?<=[(,=:!]/)|(?<=[,=:&|n][ ]/))(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,80}+\]){1,200}+/
"""
_PYTHON_TOKEN, _C_TOKEN = (
    re.compile(rf"\n|\(|\)|\[|\]|\{{|\}}|{_IN_ANY_LANGUAGE}|{more}", re.VERBOSE | re.MULTILINE)
    for more in (_LIKE_PYTHON, _LIKE_C)
)
_SIGN_OF_PYTHON = re.compile(r"\n[ \t]*+(?:#\s|(?:def|class|if|for|try|with)\b.*:\r?$|from )", re.M)
_SIGN_OF_C = re.compile(r"\n[ \t]*+(?://|/\*|.*+(?:(?<=;)|(?<=;\r)|(?<=\) \{)|(?<=\) \{\r)))")
_OPENERS = {")": "(", "]": "[", "}": "{"}
_STRAYS = 3  # how many unclosed brackets a closing one may pass over


class Line(NamedTuple):
    start: int
    end: int
    text: str  # without the spaces around it
    level: tuple[int, int]  # the brackets that are open at its start, and its indentation
    follows_blank: bool


def logical_lines(text: str) -> list[Line]:
    """List the lines that are not blank. A string or comment of several lines stays in one."""
    lines, start, follows_blank = [], 0, False
    for end, depth in zip(*_ends_and_depths(text), strict=False):
        line = text[start:end].removesuffix("\r")
        visible = line.removeprefix("\ufeff").lstrip("\f").expandtabs()
        if stripped := visible.lstrip():
            level = depth, len(visible) - len(stripped)
            lines.append(Line(start, start + len(line), stripped.rstrip(), level, follows_blank))
        start, follows_blank = end + 1, not stripped
    return lines


def _ends_and_depths(text: str) -> tuple[list[int], list[int]]:
    """Only brackets that pair up count, so one that is misread does not affect all later lines."""
    sample = "\n" + text[:100_000]
    is_like_python = len(_SIGN_OF_PYTHON.findall(sample)) > len(_SIGN_OF_C.findall(sample))
    ends: list[int] = []
    steps = [0, 0]  # the change in depth at the start of each line
    unclosed: list[tuple[str, int]] = []
    for token in (_PYTHON_TOKEN if is_like_python else _C_TOKEN).finditer(text):
        if (found := token[0]) == "\n":
            ends.append(token.start())
            steps.append(0)
        elif found in "([{":
            unclosed.append((found, len(ends)))
        elif opener := _OPENERS.get(found):
            for back in range(1, min(len(unclosed), _STRAYS + 1) + 1):
                if unclosed[-back][0] == opener:
                    steps[unclosed[-back][1] + 1] += 1
                    steps[-1] -= 1
                    del unclosed[-back:]
                    break
    return [*ends, len(text)], list(accumulate(steps))
