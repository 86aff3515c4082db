"""Excel and Parquet files, read a row at a time."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any
from xml.parsers.expat import ExpatError

from typevet.datasets.cells import folded
from typevet.datasets.headers import LOOK_AHEAD, count_known
from typevet.datasets.limits import MAX_COLUMNS, TOO_PACKED, TOO_WIDE, is_too_packed
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems, RowProblem, listing
from typevet.datasets.roles import known_names
from typevet.datasets.tables import filled_lines, table_records
from typevet.errors import InputError

_PARQUET_BATCH = 64
_LEFT_TO_EXCEL = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
# openpyxl lets through whatever its parsers raise. An XML error is a SyntaxError.
_BROKEN_BOOK = (zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError, ExpatError)
_BROKEN_PART = (LookupError, ValueError, TypeError, AttributeError, RuntimeError)


def excel_records(
    file: IO[bytes], columns: Columns, problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    from openpyxl import load_workbook

    from typevet.datasets.sheets import shown_lines

    try:
        archive = zipfile.ZipFile(file)
        if is_too_packed(sum(part.file_size for part in archive.infolist()), file.seek(0, 2)):
            raise RowProblem(TOO_PACKED)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(book.worksheets, columns, problems)
        yield from table_records(shown_lines(sheet, _is_calculated(archive)), columns, problems)
    except InputError:
        raise
    except (*_BROKEN_BOOK, *_BROKEN_PART):
        raise RowProblem(
            "the file is damaged, or is a zip archive and no .xlsx workbook. Unpack an archive; "
            "save any other spreadsheet as .xlsx or CSV."
        ) from None


def _choose_sheet(sheets: list[Any], columns: Columns, problems: Problems) -> Any:
    from typevet.datasets.sheets import sheet_lines

    if columns.sheet is not None:
        for sheet in sheets:
            if folded(sheet.title) == folded(columns.sheet):
                return sheet
        titles = listing(sheet.title for sheet in sheets)
        raise RowProblem(f"there is no sheet {columns.sheet!r}, only {titles}.")
    sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(sheets) == 1:
        return sheets[0]
    known = known_names(columns)

    def likeness(sheet: Any) -> int:
        """From 0 for an empty sheet to 3 for one that surely holds rows."""
        first = list(islice(filled_lines(sheet_lines(sheet), problems), LOOK_AHEAD))
        if not first:
            return 0
        is_table = len(first) > 1 and any(len(cells) > 1 for _, cells in first)
        hits = max(count_known(cells, known) for _, cells in first)
        return 3 if hits > 1 else 2 if hits or is_table else 1

    scores = [likeness(sheet) for sheet in sheets]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores):
        titles = listing(sheet.title for sheet in best)
        raise RowProblem(f"the sheets {titles} could each hold the rows. Choose with --sheet.")
    return best[0]


def _is_calculated(archive: zipfile.ZipFile) -> bool:
    parts = (name for name in archive.namelist() if name.endswith("/workbook.xml"))
    return not any(_LEFT_TO_EXCEL.search(archive.read(name)) for name in parts)


def parquet_records(
    file: IO[bytes], columns: Columns, problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        if is_too_packed(sum(group.total_byte_size for group in groups), file.seek(0, 2)):
            raise RowProblem(TOO_PACKED)
        names = table.schema_arrow.names
        if len(names) > MAX_COLUMNS:
            raise RowProblem(TOO_WIDE)
        if len(set(names)) < len(names):
            raise RowProblem(f"the columns {listing(names)} repeat a name. Rename one.")
        batches = table.iter_batches(_PARQUET_BATCH, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
        for place, row in enumerate(rows, start=1):
            if any(value is not None for value in row.values()):
                yield place, row
    except (ArrowException, OSError, KeyError, OverflowError, UnicodeError) as error:
        raise RowProblem(f"the Parquet file is damaged or cut short ({error}).") from None
