"""Columns to break the figures down by. Their values go into the receipt, so only categories do."""

from collections.abc import Iterable, Sequence

from typevet.datasets.cells import as_text
from typevet.datasets.problems import RowProblem
from typevet.datasets.rows import CheckedRow
from typevet.errors import InputError, suggestion

MAX_VALUES = 100
MAX_CHARACTERS = 64
_FEWEST_ROWS_TO_TELL_TEXT = 10


def slice_value(row: CheckedRow, column: str) -> str:
    """Empty where the row has none."""
    if column in row.columns:
        value = row.columns[column]
    else:
        value = {"split": row.split, "group": row.group}.get(column)
    try:
        return as_text(value)
    except RowProblem:
        raise _refusal(column, "it holds objects or lists") from None


def check_slices(rows: Iterable[CheckedRow], columns: Sequence[str]) -> None:
    if not columns:
        return
    known = {"split": None}
    values: dict[str, set[str]] = {column: set() for column in columns}
    filled = dict.fromkeys(columns, 0)
    for row in rows:
        known |= dict.fromkeys(row.columns)
        for column, seen in values.items():
            if value := slice_value(row, column):
                seen.add(value)
                filled[column] += 1
                if problem := _why_not(row, value, len(seen)):
                    raise _refusal(column, problem)
    for column, seen in values.items():
        if not seen and column not in known:
            raise InputError(f"No row has a column {column!r}. {suggestion(column, known)}")
        if len(seen) == filled[column] >= _FEWEST_ROWS_TO_TELL_TEXT:
            raise _refusal(column, "no two rows share a value")


def _why_not(row: CheckedRow, value: str, distinct: int) -> str | None:
    if isinstance(row.state, str) and value == row.state.strip():
        return "it is the text being judged"
    if len(value) > MAX_CHARACTERS:
        return f"it has a value of over {MAX_CHARACTERS} characters"
    return f"it has over {MAX_VALUES} different values" if distinct > MAX_VALUES else None


def _refusal(column: str, problem: str) -> InputError:
    return InputError(
        f"Cannot slice by {column!r}: {problem}, and a receipt holds no row text. "
        "Slice by a column of short categories."
    )
