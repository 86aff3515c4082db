"""One question's rows of a receipt file, checked a column at a time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from typevet.errors import InputError
from typevet.metrics.scores import Floats, Ints
from typevet.receipts.table import UNLABELLED, Objects, RowTable, matrix, objects
from typevet.receipts.writing import NOUL_GOLD

_MAX_LABELS = 255
_SUM_TOLERANCE = 0.05
_NUMBER = (float, int)


def are_labels(labels: Any, kind: str) -> bool:
    if type(labels) is not list or not 2 <= len(labels) <= _MAX_LABELS:
        return False
    if kind == "noul":
        return labels == ["false", "true"]
    if kind == "score":
        return labels == [str(level) for level in range(len(labels))]
    return all(type(label) is str and label for label in labels) and len({*labels}) == len(labels)


def parse_table(
    rows: list[dict[str, Any]],
    name: str,
    entry: Mapping[str, Any],
    slices: Sequence[str],
    arms: Sequence[str],
) -> RowTable:
    if not rows:
        raise InputError(f"the question {name!r} has no rows")
    columns = _Columns(rows, name)
    record_ids = columns.texts("record_id", required=True)
    if len(set(record_ids)) < len(rows):
        twice = Counter(record_ids).most_common(1)[0][0]
        raise InputError(f"the row {twice!r} of {name!r} appears more than once")
    labels = columns.labels(entry)
    probabilities, errors = columns.answers("", labels)
    answers = {arm: columns.answers(f"{arm}_", labels) for arm in arms}
    table = RowTable(
        record_ids=record_ids,
        state_digests=columns.texts("state_digest", required=True),
        question_digests=columns.texts("question_digest"),
        twins=columns.texts("twin"),
        splits=columns.texts("split", required=True),
        groups=columns.texts("group"),
        labels=labels,
        gold=columns.gold(labels, entry["type"]),
        probabilities=probabilities,
        errors=errors,
        fitted=np.array(columns.values("fitted", False, bool)),
        off_option_mass=columns.shares("off_option_mass", *_NUMBER),
        flipped=columns.shares("flipped", bool),
        bounded=columns.bounded(labels),
        slices=columns.slices(slices),
        arm_probabilities={arm: answers[arm][0] for arm in arms},
        arm_errors={arm: answers[arm][1] for arm in arms},
    )
    # A key that nothing reads would be outside the seal.
    for key in columns.unread:
        columns.refuse(key, "has no place here", [key in row for row in rows])
    return table


class _Columns:
    def __init__(self, rows: list[dict[str, Any]], name: str) -> None:
        self._rows, self._name = rows, name
        self.unread: set[str] = set(chain.from_iterable(rows)) - {"question"}

    def refuse(self, key: str, problem: str, wrong: Any) -> NoReturn:
        number = int(np.argmax(wrong)) + 1
        raise InputError(f"`{key}` in row {number} of {self._name!r} {problem}")

    def _require(self, key: str, problem: str, right: Callable[..., Any], *columns: Any) -> None:
        if not all(map(right, *columns)):
            self.refuse(key, problem, [not found for found in map(right, *columns)])

    def values(self, key: str, default: Any, *kinds: type) -> list[Any]:
        if key in self.unread:
            self.unread.remove(key)
            values = [row.get(key, default) for row in self._rows]
        else:
            values = [default] * len(self._rows)
        if not set(map(type, values)).issubset(kinds):
            self.refuse(
                key, "is missing or of the wrong type", [type(v) not in kinds for v in values]
            )
        return values

    def texts(self, key: str, *, required: bool = False) -> Objects:
        return objects(self.values(key, None if required else "", str))

    def shares(self, key: str, *kinds: type) -> Floats:
        shares = np.array(self.values(key, None, type(None), *kinds), dtype=np.float64)
        if (wrong := (shares < 0) | (shares > 1)).any():
            self.refuse(key, "is not from 0 to 1", wrong)
        return shares

    def labels(self, entry: Mapping[str, Any]) -> Objects:
        if not entry.get("per_row"):
            return objects([tuple(entry["labels"])] * len(self._rows))
        lists, kind = self.values("labels", None, list), entry["type"]
        self._require("labels", f"do not suit a {kind}", lambda own: are_labels(own, kind), lists)
        return objects([tuple(own) for own in lists])

    def gold(self, labels: Objects, kind: str) -> Ints:
        gold = self.values("gold", None, str, type(None))
        known = [NOUL_GOLD] * len(gold) if kind == "noul" else labels
        self._require("gold", "is no label", lambda own, g: g is None or g in own, known, gold)
        pairs = zip(known, gold, strict=True)
        return np.array([UNLABELLED if g is None else own.index(g) for own, g in pairs], np.int64)

    def answers(self, prefix: str, labels: Objects) -> tuple[Floats, Objects]:
        key, errors = f"{prefix}probabilities", self.texts(f"{prefix}error")
        given = self.values(key, None, dict, type(None))
        problem = "must be there unless the row has an error, and only then"
        self._require(
            key, problem, lambda shares, code: (shares is None) == bool(code), given, errors
        )
        ordered: list[Any] = [
            None
            if shares is None
            else [*map(shares.get, own)]
            if len(shares) == len(own)
            else [None]
            for shares, own in zip(given, labels, strict=True)
        ]
        if not set(map(type, chain.from_iterable(filter(None, ordered)))).issubset(_NUMBER):
            wrong_rows = [any(type(p) not in _NUMBER for p in shares or ()) for shares in ordered]
            self.refuse(key, "are not one number for each label", wrong_rows)
        found = matrix(ordered, labels)
        wrong = ((found < 0) | (found > 1)).any(axis=1)
        if wrong.any() or (wrong := np.abs(found.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
            self.refuse(key, "are not from 0 to 1 with a sum of 1", wrong)
        return found, errors

    def bounded(self, labels: Objects) -> Objects:
        lists = self.values("bounded", (), list, tuple)
        if any(lists):
            problem = "are not among its labels"
            self._require(
                "bounded", problem, lambda b, own: all(x in own for x in b), lists, labels
            )
        return objects([*map(tuple, lists)])

    def slices(self, columns: Sequence[str]) -> dict[str, Objects]:
        if not columns:
            return {}
        given, names = self.values("slices", None, dict), set(columns)

        def right(values: dict[str, Any]) -> bool:
            return values.keys() == names and all(type(text) is str for text in values.values())

        self._require("slices", "are not text for each of `selection.slices`", right, given)
        return {column: objects([values[column] for values in given]) for column in columns}
