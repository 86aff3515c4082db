"""Rows of cells as records: finding the header among titles, blank rows and stray cells."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from typevet.datasets.cells import as_text, folded, plain
from typevet.datasets.headers import LOOK_AHEAD, Line, filled_width, find_header, rows_above
from typevet.datasets.limits import MAX_COLUMNS, TOO_WIDE
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems, listing
from typevet.datasets.roles import known_names

OVERFLOW = "there are cells to the right of the last column"
_TOTALS = ("total", "totals", "grand_total", "sum")


def column_name(position: int) -> str:
    return f"column {position + 1}"


def is_blank(cells: Iterable[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 (runs once a row, and a generator takes twice as long)
        if type(cell) is not str or (cell and not cell.isspace()):
            return False
    return True


def filled_lines(lines: Iterable[Line], problems: Problems) -> Iterator[Line]:
    for line in lines:
        if len(line[1]) > MAX_COLUMNS:
            raise problems.fatal(line[0], TOO_WIDE)
        if not is_blank(line[1]):
            yield line


def table_records(
    lines: Iterable[Line], columns: Columns, problems: Problems, delimiter: str = ""
) -> Iterator[tuple[int, dict[str, Any]]]:
    """`delimiter` is empty for a sheet, whose rows may end early."""
    filled = filled_lines(lines, problems)
    first = list(islice(filled, LOOK_AHEAD))
    if not first:
        return
    if columns.header:
        at = find_header(first, known_names(columns))
        for place in rows_above(first, at):
            problems.add(
                place,
                f"this looks like a row, but the header comes later, on {problems.unit} "
                f"{first[at][0]}. Move the header to the top, or leave a blank line after a title.",
            )
        (top, heading), first = first[at], first[at + 1 :]
        typed = [as_text(cell) for cell in heading[: filled_width(heading)]]
    else:
        top, typed = (
            0,
            [""] * Counter(filled_width(cells) for _, cells in first).most_common(1)[0][0],
        )
    if "\0" in "".join(typed):
        raise problems.fatal(top, "the header holds NUL bytes. Try --encoding utf-16-le.")
    names = [name or column_name(at) for at, name in enumerate(typed)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise problems.fatal(top, f"more than one column is called {listing(twice)}. Rename one.")
    margins = [
        names[at]
        for at, name in enumerate(typed)
        if not name and all(is_blank(cells[at : at + 1]) for _, cells in first)
    ]
    width, last_name, place = len(names), names[-1], 0
    cells: Sequence[Any] = ()
    for place, cells in chain(first, filled):
        if len(cells) < width:
            if delimiter:
                problems.add(place, _too_few(width, delimiter))
                continue
            cells = [*cells, *[""] * (width - len(cells))]
        if width > 1 and _same(cells[width - 1], last_name) and all(map(_same, cells, typed)):
            continue  # files that were joined keep their headers
        record = dict(zip(names, cells, strict=False))
        for name in margins:
            if is_blank([record[name]]):
                del record[name]
        if len(cells) > width and not is_blank(cells[width:]):
            if columns.overflow == "join":
                spilt = cells[width - 1 : filled_width(cells)]
                record[last_name] = (delimiter or ",").join(map(str, spilt))
            elif columns.overflow == "ignore":
                spare = enumerate(cells[width:], start=width)
                record.update({column_name(at): cell for at, cell in spare if as_text(cell)})
            else:
                problems.add(place, _too_many(last_name, delimiter))
                continue
        yield place, record
    if width > 1 and _is_total(cells):
        problems.add(place, "the last row holds totals. Remove it, or move it up if it is data.")


def _same(cell: Any, heading: str) -> bool:
    return type(cell) is str and cell.lstrip("\ufeff").strip().lower() == heading.lower()


def _is_total(cells: Sequence[Any]) -> bool:
    texts = [text for cell in cells if (text := as_text(cell))]
    words = [text for text in texts if any(map(str.isalpha, text))]
    return len(words) == 1 and words[0] == texts[0] and folded(words[0].rstrip(":")) in _TOTALS


def _too_few(width: int, delimiter: str) -> str:
    return (
        f"the row has fewer cells than the {width} columns, which {delimiter!r} separates. Add "
        "the missing cells, put a text with line breaks in quotes, or remove the line."
    )


def _too_many(last_name: str, delimiter: str) -> str:
    mend = f"Put a text that holds {delimiter!r} in quotes" if delimiter else "Name their column"
    return (
        f"{OVERFLOW}, {last_name!r}. {mend}, or set "
        '`overflow` under [columns]: "join" adds them to that column, "ignore" leaves them out.'
    )


def frame_records(frame: Any, problems: Problems) -> Iterator[tuple[int, dict[str, Any]]]:
    """Of a pandas DataFrame. A named index counts as a column."""
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise problems.fatal(None, f"the columns {listing(names)} repeat a name. Rename one.")
    for place, values in enumerate(frame.itertuples(index=False, name=None), start=1):
        cells = [value if type(value) is str else plain(value) for value in values]
        if not is_blank(cell for cell in cells if cell is not None):
            yield place, dict(zip(names, cells, strict=True))
