"""Draws speeds as bars in SVG, for the README."""

from html import escape

_COLOURS = {
    "bitmill": "#0b6bcb",
    "fastokens": "#e08a1e",
    "gigatoken": "#4c9a5f",
    "nanotoken": "#c8504f",
    "splintr": "#8e6bbf",
    "tokenizers": "#888",
}
_NAMES = {"tokenizers": "tokenizers 1.0"}
_LABELS, _BARS, _BAR, _GAP, _TOP = 210, 450, 11, 9, 56  # in pixels


def chart(title: str, rows: dict[str, dict[str, float]]) -> str:
    """Return the SVG source. `rows` maps each label to the speeds of the libraries."""
    scale = _BARS / max(speed for speeds in rows.values() for speed in speeds.values())
    parts = [f'<text x="12" y="22" font-size="14" font-weight="bold">{escape(title)}</text>']
    shown = [name for name in _COLOURS if any(name in speeds for speeds in rows.values())]
    for number, library in enumerate(shown):
        x = 12 + 105 * number
        parts.append(f'<rect x="{x}" y="33" width="10" height="10" fill="{_COLOURS[library]}"/>')
        parts.append(f'<text x="{x + 15}" y="42">{_NAMES.get(library, library)}</text>')
    y = _TOP
    for label, speeds in rows.items():
        parts.append(
            f'<text x="{_LABELS - 8}" y="{y + 10}" text-anchor="end">{escape(label)}</text>'
        )
        for library in filter(speeds.__contains__, shown):
            speed = speeds[library]
            width = speed * scale
            size = f'width="{width:.1f}" height="{_BAR - 1}" fill="{_COLOURS[library]}"'
            parts.append(f'<rect x="{_LABELS}" y="{y}" {size}/>')
            place = f'x="{_LABELS + width + 4:.1f}" y="{y + 9}" font-size="10"'
            parts.append(f"<text {place}>{speed:.0f}</text>")
            y += _BAR
        y += _GAP
    size = f'width="{_LABELS + _BARS + 40}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
