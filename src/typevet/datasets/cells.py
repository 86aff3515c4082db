"""One value as a file, a spreadsheet or a DataFrame holds it, read the same way in all."""

import re
import unicodedata
from datetime import datetime, time
from typing import Any

import jiter

from typevet.datasets.problems import RowProblem, quoted
from typevet.datasets.typos import tidied

_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]00?)?")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
_WORD_GAPS = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")


class UnsavedFormula(str):
    """An Excel formula that was never calculated: empty, and refused where a value is needed."""


def plain(value: Any) -> Any:
    """With NumPy's types as Python's, and every way to say "missing" as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    missing = type(value).__name__ in ("NAType", "NaTType")
    return None if missing or (isinstance(value, float) and value != value) else value


def as_text(value: Any) -> str:
    """What the user would see in the cell, without the spaces around it."""
    if type(value) is str:
        if value.isascii():
            return value.strip()
        if _HALF_A_CHARACTER.search(value):
            raise RowProblem(f"{quoted(value)} is not valid Unicode: it holds half of a character.")
        return tidied(value.strip())
    value = plain(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, dict | list | tuple | set | bytes):
        raise RowProblem(f"expected one value, but found {quoted(value)}.")
    return str.strip(value) if isinstance(value, str) else str(value)


def folded(name: object) -> str:
    """A name or a label without what varies as people type it: case, gaps and a trailing `.0`."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", str(name))).strip().casefold()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else _WORD_GAPS.sub("_", text)


def unpacked(value: Any) -> Any:
    """A table has no objects or lists, so a cell may hold one as JSON."""
    if not isinstance(value, str):
        return plain(value)
    if value.lstrip()[:1] in ("{", "["):
        try:
            return jiter.from_json(value.encode(), catch_duplicate_keys=True)
        except ValueError:
            return value
    return value
