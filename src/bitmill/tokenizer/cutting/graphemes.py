"""Finds the edges of grapheme clusters, which are what a reader takes for single characters."""

import regex

# A flag that precedes another is matched separately, since \X would recount all earlier flags.
_CLUSTER = regex.compile(r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X")
# No rule of segmentation looks back past such a character, so it is all the context that is needed.
_LAST_BASE = regex.compile(r"(?r)[^\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=Regional_Indicator}]")


def cluster_start(text: str, floor: int, place: int) -> int:
    """The last edge of a cluster at or before `place`. A cluster is taken to begin at `floor`."""
    if place >= len(text):
        return len(text)
    base, distance = place, 0
    while base > floor:
        found = _LAST_BASE.search(text, floor, max(base - distance, floor))
        base = found.start() if found else floor
        *earlier, last = _CLUSTER.findall(text[base : place + 1])
        if earlier:
            return place + 1 - len(last)
        distance = place - base  # the cluster began earlier still, so look twice as far
    return floor


def cluster_end(text: str, start: int, limit: int) -> int | None:
    """The end of the cluster that begins at `start`, or None if that lies past `limit`."""
    found = _CLUSTER.match(text[start : limit + 1])
    return start + found.end() if found and start + found.end() <= limit else None


def cluster_start_in_bytes(data: bytes, place: int) -> int:
    """As `cluster_start`, for UTF-8 in which any invalid byte counts as a character."""
    before, after = (
        part.decode(errors="surrogateescape") for part in (data[:place], data[place : place + 4])
    )
    kept = before[: cluster_start(before + after, 0, len(before))]
    return len(kept.encode(errors="surrogateescape"))


def next_edge(text: str, place: int) -> int:
    """The first edge of a cluster at or after `place`."""
    found = _LAST_BASE.search(text, 0, place)
    base = found.start() if found else 0
    edges = (base + cluster.start() for cluster in _CLUSTER.finditer(text[base:]))
    return next((edge for edge in edges if edge >= place), len(text))


def next_edge_in_bytes(data: bytes, place: int) -> int:
    """As `next_edge`, for UTF-8. It decodes only as much before `place` as the rules need."""
    reach = 16
    while True:
        before = data[max(place - reach, 0) : place].decode(errors="surrogateescape")
        # The first three may be the remains of a character that began earlier.
        if reach >= place or _LAST_BASE.search(before, 3):
            break
        reach *= 4
    text = before + data[place:].decode(errors="surrogateescape")
    skipped = text[len(before) : next_edge(text, len(before))]
    return place + len(skipped.encode(errors="surrogateescape"))
