"""Writing records as JSON Lines, JSON, CSV, TSV, Excel or Parquet. No cell becomes a formula."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import orjson
from pydantic import BaseModel

from typevet.datasets.cells import as_text, plain
from typevet.datasets.files import plain_suffix
from typevet.datasets.limits import EXCEL_ROWS
from typevet.errors import InputError
from typevet.questions.media import ImageInput
from typevet.storage import atomic_file

type Write = Callable[[Mapping[str, Any]], object]
type _Format = Callable[[IO[bytes], Sequence[str]], AbstractContextManager[Write]]

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXCEL_CELL = 32_767


def table_writer(path: Path, header: Sequence[str]) -> AbstractContextManager[Write]:
    suffix = plain_suffix(path) or ".jsonl"
    if suffix not in _FORMATS:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(_FORMATS)}.")
    return _write_file(path, header, _FORMATS[suffix])


@contextmanager
def _write_file(path: Path, header: Sequence[str], start: _Format) -> Iterator[Write]:
    with ExitStack() as opened:
        file: IO[bytes] = opened.enter_context(atomic_file(path))
        if path.suffix.lower() == ".gz":
            packing = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
            file = cast(IO[bytes], opened.enter_context(packing))
        yield opened.enter_context(start(file, header))


def _describe(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if isinstance(value, ImageInput):
        return f"sha256:{value.sha256}"
    value = plain(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, int | float | list | None) else str(value)


def _as_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _describe, orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:  # an integer past 64 bits, or a key that is not text
        return json.dumps(value, default=_describe).encode()


def _cell(value: Any) -> str | int | float | None:
    if isinstance(value, str | int | None):
        return value
    value = plain(value)
    if isinstance(value, Mapping | list | tuple | set | bytes | BaseModel | ImageInput):
        return _as_json(value).decode()
    return value if isinstance(value, int | float | None) else as_text(value)


@contextmanager
def _json_lines(file: IO[bytes], header: Sequence[str]) -> Iterator[Write]:
    yield lambda record: file.write(_as_json(record) + b"\n")


@contextmanager
def _json_list(file: IO[bytes], header: Sequence[str]) -> Iterator[Write]:
    starts = iter([b"\n"])
    file.write(b"[")
    yield lambda record: file.write(next(starts, b",\n") + _as_json(record))
    file.write(b"\n]\n")


@contextmanager
def _delimited(delimiter: str, file: IO[bytes], header: Sequence[str]) -> Iterator[Write]:
    def inert(value: Any) -> Any:
        value = _cell(value)
        is_formula = type(value) is str and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
        return f"'{value}" if is_formula else value

    # Excel needs the byte-order mark to read UTF-8. Where it splits at semicolons, only the
    # quotes keep the rest of a text from starting a cell.
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
    try:
        writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_STRINGS)
        writer.writerow(map(inert, header))
        yield lambda record: writer.writerow([inert(record.get(column)) for column in header])
    finally:
        text.detach()


@contextmanager
def _excel(file: IO[bytes], header: Sequence[str]) -> Iterator[Write]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    rows = iter(range(1, EXCEL_ROWS))

    def inert(value: Any) -> Any:
        value = _cell(value)
        if isinstance(value, int) and abs(value) >= 10**15:  # Excel would round it
            value = str(value)
        if not isinstance(value, str):
            return value
        value = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        if len(value) > _EXCEL_CELL:
            raise InputError(f"A text is past Excel's {_EXCEL_CELL:,} characters. Write a .csv.")
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"
        return cell

    def write(record: Mapping[str, Any]) -> None:
        if not next(rows, None):
            raise InputError(f"Excel holds {EXCEL_ROWS:,} rows at most. Write a .csv.")
        sheet.append([inert(record.get(column)) for column in header])

    sheet.append([inert(column) for column in header])
    try:
        yield write
    finally:
        book.save(file)  # also removes the sheet's temporary file


@contextmanager
def _parquet(file: IO[bytes], header: Sequence[str]) -> Iterator[Write]:
    import pyarrow
    import pyarrow.parquet

    def typed(values: list[Any]) -> Any:
        try:
            return pyarrow.array(values, from_pandas=True)
        except (pyarrow.ArrowException, OverflowError):  # a column has one type
            return pyarrow.array([None if v is None else str(_cell(v)) for v in values])

    records: list[Mapping[str, Any]] = []
    yield records.append
    columns = {column: typed([record.get(column) for record in records]) for column in header}
    pyarrow.parquet.write_table(pyarrow.table(columns), file)


_FORMATS: dict[str, _Format] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json_list,
    ".xlsx": _excel,
    ".parquet": _parquet,
}
