"""Telling a table's header from the title above it and the rows below it."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from typevet.datasets.cells import as_text, folded

type Line = tuple[int, Sequence[Any]]
"""Where a row starts, and its cells. An empty cell is an empty text."""

LOOK_AHEAD = 40


def count_known(cells: Sequence[Any], known: Collection[str]) -> int:
    return len({folded(c) for c in cells if type(c) is str and len(c) < 200}.intersection(known))


def filled_width(cells: Sequence[Any]) -> int:
    """Up to the last filled cell."""
    return next((at for at in range(len(cells), 0, -1) if as_text(cells[at - 1])), 0)


def find_header(first: Sequence[Line], known: Collection[str]) -> int:
    """Which of a table's first filled lines is the header. Those above it are its title."""
    hits = _known_names_by_line(first, known)
    filled = [sum(bool(as_text(cell)) for cell in cells) for _, cells in first]
    best = hits.index(max(hits))
    if any(hits[:best]) and rows_above(first, best):
        best = next(at for at, count in enumerate(hits) if count)
    # One known word may be a label in a row, unless it stands apart from what is above it.
    if hits[best] and (
        best == 0 or hits[best] > 1 or max(filled[:best]) < filled[best] or _after_gap(first, best)
    ):
        return best
    widths = [filled_width(cells) for _, cells in first]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    wide = next(at for at, width in enumerate(widths) if width >= usual)
    if wide and _after_gap(first, wide):
        return wide
    return next(at for at, count in enumerate(filled) if count > 1 or at == wide)


def rows_above(first: Sequence[Line], header: int) -> list[int]:
    """Where a line above the header is as wide as the table and shares a value with its column."""
    if not header or _after_gap(first, header):
        return []
    width = filled_width(first[header][1])
    below = {pair for _, cells in first[header + 1 :] for pair in _by_column(cells)}
    return [
        place
        for place, cells in first[:header]
        if filled_width(cells) == width and len(own := _by_column(cells)) > 1 and own & below
    ]


def _known_names_by_line(first: Sequence[Line], known: Collection[str]) -> list[int]:
    """A word that several rows have in the same column, such as "question", is a value."""
    lines = [_by_column(cells) for _, cells in first]
    uses = Counter(pair for line in set(lines) for pair in line)
    return [count_known([text for at, text in line if uses[at, text] < 3], known) for line in lines]


def _by_column(cells: Sequence[Any]) -> frozenset[tuple[int, str]]:
    return frozenset((at, text) for at, cell in enumerate(cells) if (text := as_text(cell)))


def _after_gap(first: Sequence[Line], at: int) -> bool:
    """A blank line sets a line apart, except in a file that has one after every row."""

    def has_gap(at: int) -> bool:
        above, cells = first[at - 1]
        return first[at][0] > above + 1 + sum(str(cell).count("\n") for cell in cells)

    return has_gap(at) and not all(map(has_gap, range(1, len(first))))
