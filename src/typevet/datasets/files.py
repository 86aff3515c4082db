"""Opening a file of rows: unpacking it, telling its kind, and turning its bytes into text."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from typevet.datasets.delimited import delimited_records
from typevet.datasets.json_rows import json_records
from typevet.datasets.limits import TOO_PACKED, is_too_packed
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems, RowProblem
from typevet.errors import InputError

_HEAD_BYTES = 4 << 20
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def find_encoding(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # The library's own ranking and threshold misread or refuse short texts that are rich in signs.
    found = from_bytes(content, threshold=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    return min((match.encoding for match in found), key=_ENCODINGS.index, default=None)


def plain_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_records(
    path: Path, columns: Columns, problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        with ExitStack() as opened:
            file = sys.stdin.buffer if str(path) == "-" else opened.enter_context(path.open("rb"))
            stream = io.BufferedReader(_Counted(file), _HEAD_BYTES)
            packed = stream.peek().startswith(b"\x1f\x8b")
            if packed:
                stream = io.BufferedReader(_unpacked(stream), _HEAD_BYTES)
            if read := _binary_reader(stream.peek()):
                if packed or not file.seekable():
                    file = opened.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, file)
                problems.unit = "row"
                yield from read(file, columns, problems)
            else:
                yield from _text_records(stream, path, columns, problems)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise problems.fatal(None, f"the gzip file is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {problems.source}: {error.strerror or error}.") from None
    except UnicodeError:
        raise problems.fatal(
            None,
            f"the file is not {columns.encoding or 'all UTF-8, UTF-16 or Windows-1252'} text. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252.",
        ) from None
    except RowProblem as problem:
        raise problems.fatal(None, problem) from None


def _binary_reader(head: bytes) -> Callable[..., Iterator[tuple[int, dict[str, Any]]]] | None:
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise RowProblem("this is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if not head.startswith((b"PK\x03\x04", b"PAR1\x15")):
        return None
    from typevet.datasets import workbooks

    return workbooks.excel_records if head.startswith(b"PK") else workbooks.parquet_records


def _text_records(
    stream: "io.BufferedReader[Any]", path: Path, columns: Columns, problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    head = stream.peek()
    if len(head) == _HEAD_BYTES:  # end on a whole character, in UTF-16 too
        head = head[: 2 * max(map(head[::2].rfind, b"\0\n ,"))]
    encoding = columns.encoding or find_encoding(head)
    if encoding is None:
        raise UnicodeError
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None
    start = head.decode(encoding, errors="ignore")
    if start.startswith("\ufeff"):
        start = start[len(text.read(1)) :]
    suffix = plain_suffix(path)
    if suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and start.lstrip()[:1] in "{["):
        return json_records(text, start, problems)
    return delimited_records(text, start, suffix, columns, problems)


class _Counted(io.RawIOBase):
    """Fills every read, as a pipe does not, and leaves the file open for its owner."""

    def __init__(self, file: Any, packed: "_Counted | None" = None) -> None:
        self._file, self._packed = file, packed
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self.count += size
        if self._packed and is_too_packed(self.count, self._packed.count):
            raise RowProblem(TOO_PACKED)
        return size


def _unpacked(stream: "io.BufferedReader[Any]") -> _Counted:
    packed = _Counted(stream)
    return _Counted(gzip.GzipFile(fileobj=packed, mode="rb"), packed)
