"""CSV, TSV and their kin, read a row at a time with the line on which each starts."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

from typevet.datasets.headers import LOOK_AHEAD, Line, count_known, find_header
from typevet.datasets.limits import MAX_ROW_CHARACTERS, ROW_TOO_LONG
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems
from typevet.datasets.roles import known_names
from typevet.datasets.tables import is_blank, table_records

_DELIMITERS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*?[\r\n]')
_CODE_FENCE = re.compile(r"```\w*\s*")
_EDGES_REMEMBERED, _LONGEST_EDGE = 512, 64
_SAMPLE_CHARACTERS = 1 << 18
BAD_QUOTES = (
    "a quotation mark opens a cell and does not end it. Double the marks inside a quoted cell, "
    "or set `quotes = false` under [columns] if they are ordinary text."
)


def delimited_records(
    text: TextIO, start: str, suffix: str, columns: Columns, problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    hint = _EXCEL_HINT.match(start)
    if hint:
        text.readline()
    usual = "\t" if suffix in (".tsv", ".tab") else ","
    delimiter = columns.delimiter or (hint[1] if hint else _find_delimiter(start, usual, columns))
    lines = _lines(text, _dialect(delimiter, columns), 2 if hint else 1, columns, problems)
    return table_records(lines, columns, problems, delimiter)


def _dialect(delimiter: str, columns: Columns) -> dict[str, Any]:
    return {
        "delimiter": delimiter,
        "quoting": csv.QUOTE_NONE if columns.quotes is False else csv.QUOTE_MINIMAL,
        "skipinitialspace": delimiter != " " and columns.overflow != "join",
    }


def _find_delimiter(start: str, usual: str, columns: Columns) -> str:
    """The one that gives a header of known names, or else the most even table."""
    known, sample = known_names(columns), start[:_SAMPLE_CHARACTERS]

    def merit(delimiter: str) -> tuple[float, ...]:
        reader = csv.reader(io.StringIO(sample, newline=None), **_dialect(delimiter, columns))
        filled = ((reader.line_num, cells) for cells in reader if not is_blank(cells))
        first = list(islice(filled, LOOK_AHEAD))
        if not first:
            return (0,)
        table = [cells for _, cells in first[find_header(first, known) :]]
        hits, width = count_known(table[0], known), len(table[0])
        if width == 1:
            return (hits, 0, delimiter == usual)
        even = sum(len(cells) == width for cells in table) / len(first)
        return (hits, even, delimiter == "\t", delimiter == usual)

    return max(_DELIMITERS, key=merit)


def _lines(
    text: TextIO, dialect: dict[str, Any], place: int, columns: Columns, problems: Problems
) -> Iterator[Line]:
    raw: list[str] = []

    def remembered() -> Iterator[str]:
        size = 0
        for line in iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), ""):
            size = size + len(line) if raw else len(line)
            if size > MAX_ROW_CHARACTERS:
                raise problems.fatal(place, BAD_QUOTES if raw else ROW_TOO_LONG)
            raw.append(line)
            yield line

    lines = remembered()
    reader = csv.reader(lines, strict=True, **dialect)
    delimiter, doubt_quotes = dialect["delimiter"], columns.quotes is None
    edges = {"0", "1"}
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _without_padding(chain(raw.copy(), lines), dialect)
            if not cells:
                problems.add(place, BAD_QUOTES)
        if cells is None:
            return
        if len(edges) < _EDGES_REMEMBERED:
            edges.update(cell for cell in cells[:1] + cells[-1:] if 0 < len(cell) < _LONGEST_EDGE)
        if len(raw) > 1 and doubt_quotes and _are_whole_rows(raw, len(cells), delimiter, edges):
            problems.add(place, f"{BAD_QUOTES} If these lines are one row, set `quotes = true`.")
        elif len(cells) != 1 or not _CODE_FENCE.fullmatch(cells[0]):
            yield place, cells
        place += len(raw)
        raw.clear()


def _without_padding(lines: Iterator[str], dialect: dict[str, Any]) -> list[str]:
    """The cells of a row that has spaces after a closing quotation mark, or else none."""
    padding = rf'(?<!")((?:"")*") +(?={re.escape(dialect["delimiter"])}|$)'
    with suppress(csv.Error):
        mended = (re.sub(padding, r"\1", line) for line in lines)
        return next(csv.reader(mended, strict=True, **dialect))
    return []


def _are_whole_rows(lines: list[str], width: int, delimiter: str, edges: set[str]) -> bool:
    """Whether two stray quotation marks have swallowed the rows between them.

    Prose has commas too, so its lines must also start or end as rows do: with one of `edges`.
    """
    rows = [line.rstrip("\n").split(delimiter) for line in lines]
    if width < 2 or any(len(cells) < width for cells in rows):
        return False
    if delimiter == "\t":
        return all(len(cells) == width for cells in rows)
    return any(all(cells[at] in edges for cells in rows) for at in (0, -1))
