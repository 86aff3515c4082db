"""JSON Lines, a JSON list, or objects one after another, read a row at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, TextIO

from jiter import from_json

from typevet.datasets.limits import MAX_ROW_CHARACTERS, ROW_TOO_LONG, TOO_DEEP
from typevet.datasets.problems import Problems, RowProblem
from typevet.datasets.roles import candidates
from typevet.datasets.typos import likely_cause

_FIRST_OBJECT_IS_OPEN = re.compile(
    r"\s*(?:(?:```|//)[^\n]*\n\s*)*(\[|\{[^\n]*(?<![}\s])[ \t\r]*\n(?!\s*\Z)(?![{]))"
)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_READ_AHEAD = 1 << 16


def json_records(text: TextIO, start: str, problems: Problems) -> Iterator[tuple[int, Any]]:
    spread = _FIRST_OBJECT_IS_OPEN.match(start)
    values = _spread_values(text, problems) if spread else _line_values(text, problems)
    first, second = next(values, None), next(values, None)
    if first and not second and (rows := _wrapped_rows(first[1]) or _by_column(first[1])):
        problems.unit, values = "row", enumerate(rows, start=1)
    else:
        values = chain(filter(None, (first, second)), values)
    for place, value in values:
        if type(value) is dict:
            yield place, value
        else:
            problems.add(place, 'a row is an object, such as {"state": "Some text", "gold": "1"}.')


def _wrapped_rows(value: Any) -> list[Any] | None:
    """The list in a file such as {"version": 2, "rows": [...]}."""
    if not isinstance(value, dict) or candidates("state", value) or candidates("gold", value):
        return None
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    named = any(key.lower() in ("data", "examples", "items", "records", "rows") for key in value)
    return lists[0] if len(lists) == 1 and (named or candidates("state", lists[0][0])) else None


def _by_column(value: Any) -> list[Any] | None:
    """The rows of {"text": [...], "label": [...]}, or of what `DataFrame.to_json` writes."""
    columns = list(value.values()) if isinstance(value, dict) else []
    if not columns or not all(isinstance(column, list | dict) for column in columns):
        return None
    if all(type(c) is dict and list(c) == list(columns[0]) for c in columns):
        if not all(map(str.isdigit, columns[0])):
            return None
        columns = [list(column.values()) for column in columns]
    elif not candidates("gold", value) or not all(type(column) is list for column in columns):
        return None
    if len(set(map(len, columns))) > 1:
        return None
    return [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _line_values(text: TextIO, problems: Problems) -> Iterator[tuple[int, Any]]:
    lines = iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), "")
    for place, line in enumerate(lines, start=1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise problems.fatal(place, ROW_TOO_LONG)
        if line[0] != "{":  # files that were joined keep their byte-order marks
            line = line.lstrip("\ufeff").strip()
            if not line:
                continue
        try:
            value = from_json(line.encode(), catch_duplicate_keys=True, cache_mode="keys")
        except ValueError as error:
            reason = re.sub(r"at line \d+ column", "at column", str(error))
            deep = "recursion limit" in reason
            problems.add(
                place, TOO_DEEP if deep else f"not valid JSON: {reason}.{likely_cause(line)}"
            )
        else:
            yield place, value


def _spread_values(text: TextIO, problems: Problems) -> Iterator[tuple[int, Any]]:
    """Objects that may span lines, in a list or not."""
    decode = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode
    buffer, at, line, in_list = "", 0, 1, False
    while True:
        gap = _BETWEEN_VALUES.match(buffer, at)
        assert gap
        line, at = line + gap[0].count("\n"), gap.end()
        if buffer[at : at + 1] == "[]"[in_list]:
            at, in_list = at + 1, not in_list
            continue
        try:
            value, end = decode(buffer, at)
        except json.JSONDecodeError as error:
            pending = len(buffer) - at
            place = line + buffer.count("\n", at, error.pos)
            cut_off = error.msg.startswith("Unterminated") or len(buffer) - error.pos < 16
            if cut_off and pending > MAX_ROW_CHARACTERS:
                raise problems.fatal(line, ROW_TOO_LONG) from None
            if cut_off and (more := text.read(max(_READ_AHEAD, pending))):
                buffer, at = buffer[at:] + more, 0
                continue
            if pending or in_list:
                reason = error.msg.removesuffix(" at") if pending else "the list is not closed"
                wrong = buffer[max(at, buffer.rfind("\n", 0, error.pos) + 1) :].partition("\n")[0]
                cause = likely_cause(wrong)
                raise problems.fatal(place, f"not valid JSON: {reason}.{cause}") from None
            return
        except (RowProblem, RecursionError, ValueError) as error:
            deep = isinstance(error, RecursionError)
            raise problems.fatal(line, TOO_DEEP if deep else error) from None
        yield line, value
        line, at = line + buffer.count("\n", at, end), end


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RowProblem(f"the key {key!r} is there twice. Keep one.")
    return table
