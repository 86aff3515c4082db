"""Files, standard input, DataFrames and iterables, each as a stream of numbered records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typevet.datasets.files import file_records
from typevet.datasets.options import Columns
from typevet.datasets.problems import Problems
from typevet.datasets.rows import WordingRow
from typevet.datasets.tables import frame_records
from typevet.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

type RowSource = str | os.PathLike[str] | pd.DataFrame | Iterable[Any]


@dataclass(frozen=True)
class Source:
    records: Iterator[tuple[int, dict[str, Any]]]
    problems: Problems
    folder: Path
    """Where relative image paths start."""


def open_source(source: RowSource, columns: Columns) -> Source:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        problems = Problems("standard input" if str(path) == "-" else str(path))
        return Source(file_records(path, columns, problems), problems, path.parent)
    problems = Problems("rows", unit="row")
    if hasattr(source, "itertuples"):
        return Source(frame_records(source, problems), problems, Path())
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"Rows are a path, a DataFrame or an iterable of dicts, not a {type(source).__name__}."
        )
    return Source(_python_records(source, problems), problems, Path())


def _python_records(
    rows: Iterable[Any], problems: Problems
) -> Iterator[tuple[int, dict[str, Any]]]:
    for place, row in enumerate(rows, start=1):
        if isinstance(row, Mapping):
            yield place, {str(key): value for key, value in row.items()}
        elif isinstance(row, WordingRow):
            given = {field.name: getattr(row, field.name) for field in fields(row)}
            given["media"] = row.media or None
            yield place, {name: value for name, value in given.items() if value is not None}
        elif isinstance(row, str):
            yield place, {"state": row}
        else:
            problems.add(place, f"a row is a dict or a WordingRow, not a {type(row).__name__}.")
