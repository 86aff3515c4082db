"""A sheet's cells as its reader sees them, with merged cells and formulas that have no value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from xml.parsers.expat import ParserCreate

from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from typevet.datasets.cells import UnsavedFormula
from typevet.datasets.headers import Line
from typevet.datasets.limits import EXCEL_ROWS
from typevet.datasets.problems import RowProblem
from typevet.datasets.tables import is_blank

_MERGE_OR_FORMULA = re.compile(rb"[<:](?:mergeCell|f)[\s/>]")
_CHUNK_BYTES = 1 << 20


def sheet_lines(sheet: Any) -> Iterator[Line]:
    """Merged cells and formulas without a value are empty here."""
    sheet.reset_dimensions()  # many writers state a wrong size, which would cut the rows short
    for place, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if place > EXCEL_ROWS:
            raise RowProblem(f"the sheet has more rows than Excel's {EXCEL_ROWS:,}.")
        yield place, [unescape(v) if type(v) is str else "" if v is None else v for v in values]


def shown_lines(sheet: Any, calculated: bool) -> Iterator[Line]:
    """A cell that is merged downwards counts in each of its rows that holds anything else."""
    marks = _Marks(calculated)
    marks.read(sheet)
    merged: dict[int, tuple[int, Any]] = {}
    for place, values in sheet_lines(sheet):
        cells = dict.fromkeys(marks.unsaved.get(place, ()), UnsavedFormula())
        if merged and not is_blank(values):
            merged = {at: span for at, span in merged.items() if span[0] >= place}
            cells |= {at: value for at, (_, value) in merged.items()}
        if cells:
            padded = [*values, *[""] * (max(cells) + 1 - len(values))]
            values = [cells.get(at, value) for at, value in enumerate(padded)]
        for at, last_row in marks.merges.get(place, ()):
            merged[at] = last_row, values[at] if at < len(values) else ""
        yield place, values


@dataclass
class _Marks:
    """What openpyxl leaves out when it streams a sheet's values. Columns count from 0."""

    calculated: bool
    """False when the writer left the formulas to Excel. Some then save 0 for each."""
    merges: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """By first row: the column and the last row."""
    unsaved: dict[int, list[int]] = field(default_factory=dict)
    _row: int = 0
    _column: int = 0
    _is_text: bool = False
    _saved: str | None = None
    """The value of the current cell so far, if it has a formula."""
    _in_value: bool = False

    def read(self, sheet: Any) -> None:
        with sheet._get_source() as xml:
            if not _has_marks(iter(partial(xml.read, _CHUNK_BYTES), b"")):
                return
        parser = ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        with sheet._get_source() as xml:
            parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(" ")[2]
        self._in_value = name == "v"
        if name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif name == "c":
            given = attributes.get("r")
            self._column = coordinate_to_tuple(given)[1] if given else self._column + 1
            self._is_text, self._saved = attributes.get("t") in ("str", "inlineStr"), None
        elif name == "f":
            self._saved = ""
        elif name == "mergeCell":
            column, first, _, last = range_boundaries(attributes["ref"])
            if last > first:
                self.merges.setdefault(first, []).append((column - 1, last))

    def _text(self, text: str) -> None:
        if self._in_value and self._saved is not None:
            self._saved += text.strip()

    def _end(self, tag: str) -> None:
        missing = self._saved == "" or (self._saved == "0" and not self.calculated)
        if missing and tag.endswith(" c") and not self._is_text:
            self.unsaved.setdefault(self._row, []).append(self._column - 1)


def _has_marks(chunks: Iterator[bytes]) -> bool:
    """Most sheets have none, and a search is many times quicker than a second parse."""
    end = b""
    for chunk in chunks:
        if _MERGE_OR_FORMULA.search(end + chunk):
            return True
        end = chunk[-16:]
    return False
