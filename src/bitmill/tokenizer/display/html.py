"""Builds HTML pages and fragments that need no scripts, web fonts or network access."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from bitmill.tokenizer.display.spans import Kind, Span, visible

_TOKEN_STYLE = """
.bitmill-tokens { font: 15px/1.9 ui-monospace, monospace; white-space: pre-wrap;
  overflow-wrap: anywhere; text-align: start; unicode-bidi: plaintext }
.bitmill-tokens span { color: #111; padding: 2px 0; border-radius: 3px }
.bitmill-tokens span:nth-of-type(4n+1) { background: #afd7ff }
.bitmill-tokens span:nth-of-type(4n+2) { background: #ffd7af }
.bitmill-tokens span:nth-of-type(4n+3) { background: #afffaf }
.bitmill-tokens span:nth-of-type(4n) { background: #d7afff }
.bitmill-tokens span.shared { border-bottom: 3px dotted #c00 }
.bitmill-tokens span.unknown { background: #ff8787 }
.bitmill-tokens span.inserted { background: #d0d0d0; font-style: italic }
.bitmill-tokens span:hover { outline: 1px solid }
"""
_PAGE_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem } h2 { font-size: 1rem } h1, h2, td { overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; border-bottom: 1px solid #8884; text-align: left }
td { white-space: pre-wrap } .number { text-align: right; white-space: nowrap }
.chart { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: .25rem .7rem;
  overflow-wrap: anywhere }
.bar { display: inline-block; height: 1.1em; margin-right: .4em; vertical-align: middle }
"""
_BAR_COLOURS = ("#4477aa", "#ee7733", "#228833", "#aa3377", "#66ccee", "#ccbb44", "#888888")
_NOTES = {
    Kind.SHARED: ": each holds part of a character",
    Kind.UNKNOWN: ": the unknown token",
    Kind.INSERTED: ": added by the tokenizer",
}


def page(title: str, body: Iterable[str]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', title)}<style>{_PAGE_STYLE}{_TOKEN_STYLE}</style>\n"
        f"{element('h1', title)}{''.join(body)}</html>\n"
    )


def fragment(spans: Iterable[Span], caption: str) -> str:
    """Return the tokens and a caption as HTML to embed in a notebook."""
    return f"<style>{_TOKEN_STYLE}</style>{tokens(spans)}{element('small', caption)}"


def element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(visible(text))}</{tag}>\n"


def tokens(spans: Iterable[Span]) -> str:
    """Return the spans as a `div`. The `_ignore` classes keep MathJax from typesetting `$...$`."""
    classes = "bitmill-tokens tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{"".join(map(_span, spans))}</div>\n'


def _span(span: Span) -> str:
    text = escape(visible(span.text))
    if span.kind is Kind.DROPPED:
        return text
    title = " ".join(map(str, span.ids)) + _NOTES.get(span.kind, "")
    attribute = "" if span.kind is Kind.TOKEN else f' class="{span.kind.name.lower()}"'
    return f'<span{attribute} title="{title}">{text}</span>'


def table(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """Yield a table whose first row is the header. `alignments` has < or > for each column."""
    classes = [' class="number"' if side == ">" else "" for side in alignments]
    yield "<table>\n"
    for number, row in enumerate(rows):
        tag = "td" if number else "th"
        cells = (element(tag, *cell) for cell in zip(row, classes, strict=True))
        yield f"<tr>{''.join(cells)}</tr>\n"
    yield "</table>\n"


def bars(values: Sequence[tuple[str, float]], largest: float) -> Iterator[str]:
    yield '<div class="chart">\n'
    for number, (label, value) in enumerate(values):
        colour = _BAR_COLOURS[number % len(_BAR_COLOURS)]
        style = f"width: {85 * value / (largest or 1):.2f}%; background: {colour}"
        yield element("div", label)
        yield f'<div><span class="bar" style="{style}"></span>{value:.2f}</div>\n'
    yield "</div>\n"
