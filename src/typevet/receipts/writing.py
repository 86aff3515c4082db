"""A receipt as JSON that reads well in a diff: an indented header, then one row a line."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from typevet.receipts.table import UNLABELLED, RowTable

NOUL_GOLD = ("0", "1")
_ROWS_PER_CHUNK = 10_000


def receipt_chunks(header: Mapping[str, Any], tables: Mapping[str, RowTable]) -> Iterator[bytes]:
    yield _indented(dict(header), b"").removesuffix(b"\n}") + b',\n  "rows": ['
    separator = b"\n    "
    for name, table in tables.items():
        for start in range(0, len(table), _ROWS_PER_CHUNK):
            some = table.take(slice(start, start + _ROWS_PER_CHUNK))
            rows = _rows(name, header["questions"][name], some)
            yield separator + b",\n    ".join(map(orjson.dumps, rows))
            separator = b",\n    "
    yield b"\n  ]\n}\n"


def _indented(value: Any, margin: bytes) -> bytes:
    """As usual, except that a list of numbers, such as an interval, stays on one line."""
    inner = margin + b"  "
    if isinstance(value, dict) and value:
        lines = [orjson.dumps(key) + b": " + _indented(item, inner) for key, item in value.items()]
        opening, closing = b"{", b"}"
    elif isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        lines = [_indented(item, inner) for item in value]
        opening, closing = b"[", b"]"
    else:
        return orjson.dumps(value)
    return opening + b"\n" + b",\n".join(inner + line for line in lines) + b"\n" + margin + closing


def _rows(name: str, entry: Mapping[str, Any], table: RowTable) -> list[dict[str, Any]]:
    if entry["type"] == "noul":
        gold = [None if at == UNLABELLED else NOUL_GOLD[at] for at in table.gold.tolist()]
    else:
        gold = [text or None for text in table.gold_texts()]
    rows: list[dict[str, Any]] = [
        {"record_id": record_id, "question": name, "gold": label}
        for record_id, label in zip(table.record_ids, gold, strict=True)
    ]
    _add_answers(rows, table, "")
    for arm in table.arm_errors:
        _add_answers(rows, table.arm(arm), f"{arm}_")
    for row, split, state_digest in zip(rows, table.splits, table.state_digests, strict=True):
        row["split"], row["state_digest"] = split, state_digest

    own_labels = table.labels if entry.get("per_row") else np.zeros(0)
    for key, column in (
        ("group", table.groups),
        ("twin", table.twins),
        ("question_digest", table.question_digests),
        ("labels", own_labels),
        ("fitted", table.fitted.astype(object)),
        ("bounded", table.bounded),
    ):
        for at in np.flatnonzero(column).tolist():
            rows[at][key] = column[at]
    for key, numbers, convert in (
        ("off_option_mass", table.off_option_mass, float),
        ("flipped", table.flipped, bool),
    ):
        for at in np.flatnonzero(~np.isnan(numbers)).tolist():
            rows[at][key] = convert(numbers[at])
    for column_name, values in table.slices.items():
        for row, value in zip(rows, values, strict=True):
            row.setdefault("slices", {})[column_name] = value
    return rows


def _add_answers(rows: list[dict[str, Any]], table: RowTable, prefix: str) -> None:
    key = f"{prefix}probabilities"
    answers = zip(rows, table.labels, table.probabilities.tolist(), table.errors, strict=True)
    for row, labels, shares, error in answers:
        if error:
            row[f"{prefix}error"] = error
        else:
            row[key] = dict(zip(labels, shares, strict=False))
