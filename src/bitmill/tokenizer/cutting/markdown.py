"""The outline of a Markdown text: its sections, and the blocks that markdown-it finds in them."""

import re
from itertools import accumulate, pairwise

from bitmill.tokenizer.cutting.outline import Block

_CONTAINERS = {"blockquote", "bullet_list", "ordered_list", "list_item"}
_OPENINGS = {f"{name}_open" for name in _CONTAINERS}
_CLOSINGS = {f"{name}_close" for name in _CONTAINERS}
_LEAVES = {"paragraph_open", "table_open", "fence", "code_block", "html_block", "hr", "definition"}

# YAML or TOML. It must begin with a key, since a text may also begin with a thematic break.
_FRONT_MATTER = re.compile(
    r"""(---|\+\+\+)[ \t]*\n
    (?=(?:\#.*\n|[ \t]*\n)*+(?:["']?[\w$][\w .\-"']*(?::\s|=)|\[[\w.\[]+\]+\n))
    (?:.*\n)*?(?:\1|\.\.\.)[ \t]*$""",
    re.VERBOSE | re.MULTILINE,
)


def outline_of_markdown(text: str) -> list[Block]:
    """Find the blocks of a text whose lines end with LF or CRLF."""
    from bitmill.tokenizer.cutting.markdown_parser import PARSER

    builder = _Builder(text)
    source = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if matter := _FRONT_MATTER.match(source):
        breaks = matter[0].count("\n")
        builder.add_leaf(0, breaks + 1, is_prose=False)
        source = "\n" * breaks + source[matter.end() :]
    tokens = PARSER.parse(source)
    for token, following in pairwise([*tokens, *tokens[-1:]]):
        if token.type in _CLOSINGS:
            builder.close()
        elif token.type in _OPENINGS:
            builder.open()
        elif token.map and token.type in _LEAVES:
            builder.add_leaf(*token.map, is_prose=token.type == "paragraph_open")
        elif token.map and token.type == "heading_open":
            builder.add_heading(*token.map)
            if token.level == 0:
                builder.open_section(int(token.tag[1]), " ".join(following.content.split()))
    return builder.finish()


class _Builder:
    """Nests blocks that arrive in order. A section or container exists once it holds a leaf."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._open = [Block(0, 0, 0)]  # the whole text comes first
        self._empty = 0  # how many more are open inside those
        self._ranks: list[int] = []
        self._titles: tuple[str, ...] = ()
        self._waiting: tuple[int, int] | None = None  # the lines of headings with nothing below yet

    def open(self) -> None:
        self._empty += 1

    def close(self) -> None:
        if self._empty:
            self._empty -= 1
        else:
            self._open.pop()

    def open_section(self, rank: int, title: str) -> None:
        while self._ranks and self._ranks[-1] >= rank:
            self._ranks.pop()
            self.close()
        self._titles = (*self._titles[: len(self._ranks)], title)
        self._ranks.append(rank)
        self.open()

    def add_heading(self, first: int, stop: int) -> None:
        self._waiting = (self._waiting[0] if self._waiting else first, stop)

    def add_leaf(self, first: int, stop: int, *, is_prose: bool) -> None:
        while stop > first + 1 and not self._lines[stop - 1].strip():
            stop -= 1
        start = self._starts[self._waiting[0] if self._waiting else first]
        body = self._starts[first]
        end = self._starts[stop - 1] + len(self._lines[stop - 1].removesuffix("\r"))
        for _ in range(self._empty):
            container = Block(start, body, end, is_prose=True)
            self._open[-1].parts.append(container)
            self._open.append(container)
        self._open[-1].parts.append(Block(start, body, end, [], is_prose, self._titles))
        for block in self._open:
            block.end = end
        self._empty, self._waiting = 0, None

    def finish(self) -> list[Block]:
        if self._waiting:
            self.add_leaf(*self._waiting, is_prose=False)
        return self._open[0].parts
