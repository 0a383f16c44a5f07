"""Renders spans on a terminal, with or without colour."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells

from bitmill.tokenizer.display.spans import Kind, Span, visible

_BACKGROUNDS = (153, 223, 157, 183)  # from the 256-colour palette; the text on them is black
_STYLES = {Kind.SHARED: ";4", Kind.UNKNOWN: ";48;5;210", Kind.INSERTED: ";3;48;5;252"}
_RULES = {Kind.SHARED: "~", Kind.UNKNOWN: "?", Kind.INSERTED: "+"}

_LEGEND = {
    Kind.SHARED: ("underlined", "several tokens, each with part of a character"),
    Kind.UNKNOWN: ("red", "the unknown token"),
    Kind.INSERTED: ("grey", "added by the tokenizer"),
}


def coloured(spans: Iterable[Span]) -> Iterator[str]:
    turn = 0
    for text, _, kind in spans:
        if kind is Kind.DROPPED:
            yield visible(text)
            continue
        style = f"38;5;16;48;5;{_BACKGROUNDS[turn % len(_BACKGROUNDS)]}{_STYLES.get(kind, '')}"
        lines = visible(text).split("\n")
        yield "\n".join(line and f"\x1b[{style}m{line}\x1b[0m" for line in lines)
        turn += 1


def ruled(spans: Iterable[Span], width: int) -> Iterator[str]:
    """Yield each line of the text, with a line under it that brackets the tokens."""
    line = rule = ""
    for text, _, kind in spans:
        for part in visible(text).splitlines(keepends=True):
            for segment in chop_cells(part.rstrip("\n"), width) if len(part) > 1 else [part]:
                size = cell_len(segment)
                if len(rule) + size > width or line.endswith("\n"):
                    yield _two_lines(line, rule)
                    line = rule = ""
                line, rule = line + segment, rule + _rule(kind, size)
            if part.endswith("\n"):
                line += "\n"
    yield _two_lines(line, rule)


def _two_lines(line: str, rule: str) -> str:
    return line.rstrip("\n") + f"\n{rule.rstrip()}\n"


def _rule(kind: Kind, size: int) -> str:
    if kind is Kind.DROPPED:
        return " " * size
    fill = _RULES.get(kind, "-")
    if size < 2 or (size == 2 and kind is not Kind.TOKEN):
        return _RULES.get(kind, "^") * size
    return f"[{fill * (size - 2)}]"


def legend(spans: Sequence[Span], *, in_colour: bool) -> Iterator[str]:
    kinds = {span.kind for span in spans}
    for kind, (look, meaning) in _LEGEND.items():
        if kind in kinds:
            yield f"{look if in_colour else _RULES[kind] * 2}: {meaning}"


def table(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """Yield the lines of a table. `alignments` has < or > for each column."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for cell, width, side in zip(row, widths, alignments, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if side == "<" else padding + cell)
        yield "  ".join(cells).rstrip()
