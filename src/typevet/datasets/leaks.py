"""Finding a field of the state that gives the gold away."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from typevet.datasets.cells import folded
from typevet.datasets.roles import candidates

_MOST_FIELDS = 256
_LONGEST_VALUE = 200
_FEW_VALUES = 12
_ROWS_OUTSIDE_THE_COMMONEST = 8
_ROWS_PER_VALUE = 4


class LeakWatch:
    """Follows each field of object states for as long as its value alone tells one gold."""

    def __init__(self, name: str, labels: int, trusted: tuple[str, ...]) -> None:
        self._name, self._most_values = name, max(_FEW_VALUES, 2 * labels)
        self._trusted = set(map(folded, trusted))
        self._golds: dict[str, dict[Any, int] | None] = {}
        self._counts: dict[str, Counter[int]] = {}

    def see(self, state: Mapping[str, Any], gold: int) -> None:
        for field, value in state.items():
            if field not in self._golds and len(self._golds) < _MOST_FIELDS:
                self._golds[field], self._counts[field] = {}, Counter()
            golds = self._golds.get(field)
            if golds is None:
                continue
            if (
                isinstance(value, dict | list)
                or (isinstance(value, str) and len(value) > _LONGEST_VALUE)
                or golds.setdefault(value, gold) != gold
                or len(golds) > self._most_values
            ):
                self._golds[field] = None
            else:
                self._counts[field][gold] += 1

    def doubts(self) -> Iterator[str]:
        for field, golds in self._golds.items():
            counts = self._counts[field]
            if not golds or len(counts) < 2 or folded(field) in self._trusted:
                continue
            rows = counts.total()
            named = candidates("gold", [field], also=[self._name]) and len(golds) == len(counts)
            if named or (
                rows - max(counts.values()) >= _ROWS_OUTSIDE_THE_COMMONEST
                and rows >= _ROWS_PER_VALUE * len(golds)
            ):
                yield (
                    f"{field!r} in the state tells the gold of {self._name!r} on every row. Take "
                    "it out of the state, or list it as `trusted` under [columns] if the judge "
                    "will have it in real use."
                )
