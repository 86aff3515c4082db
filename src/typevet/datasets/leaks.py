"""Finding a field of the state that gives the gold away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from typevet.datasets.cells import folded
from typevet.datasets.roles import candidates

_MOST_FIELDS = 256
_LONGEST_VALUE = 200
_FEW_VALUES = 12
_ROWS_OUTSIDE_THE_COMMONEST = 8
_ROWS_PER_VALUE = 4
_EXCEPTIONS = 0.05
"""Of the rows outside the commonest gold: a leak stays one when a few labels were corrected."""

type _Path = tuple[str, ...]
type _Golds = dict[Any, Counter[int]]


@dataclass
class _Field:
    by_value: _Golds | None = field(default_factory=lambda: defaultdict[str, Counter[int]](Counter))
    """None once there are too many values."""
    filled: Counter[int] = field(default_factory=Counter)


class LeakWatch:
    """Counts the golds that go with each value of each field of object states, at any depth."""

    def __init__(self, name: str, labels: int, trusted: tuple[str, ...]) -> None:
        self._name, self._most_values = name, max(_FEW_VALUES, 2 * labels)
        self._trusted = set(map(folded, trusted))
        self._fields: dict[_Path, _Field] = {}
        self._golds: Counter[int] = Counter()

    def see(self, state: Mapping[str, Any], gold: int) -> None:
        self._golds[gold] += 1
        for path, value in _filled_fields(state):
            if path not in self._fields:
                if len(self._fields) == _MOST_FIELDS:
                    continue
                self._fields[path] = _Field()
            seen = self._fields[path]
            seen.filled[gold] += 1
            if seen.by_value is not None:
                text = str(value)
                seen.by_value[text[:_LONGEST_VALUE]][gold] += 1
                if len(text) > _LONGEST_VALUE or len(seen.by_value) > self._most_values:
                    seen.by_value = None

    def doubts(self) -> Iterator[str]:
        for path, seen in self._fields.items():
            name = ".".join(path)
            if self._trusted.isdisjoint(map(folded, (name, *path))) and self._leaks(path, seen):
                yield (
                    f"{name!r} in the state tells the gold of {self._name!r} on every row, or "
                    "nearly. Take it out of the state, or list it as `trusted` under [columns] if "
                    "the judge will have it in real use."
                )

    def _leaks(self, path: _Path, seen: _Field) -> bool:
        empty = self._golds - seen.filled
        if _tells([seen.filled, empty]):  # such as a reason that only rejected rows have
            return True
        if seen.by_value is None or len(seen.filled) < 2:
            return False
        groups = list(seen.by_value.values())
        one_to_one = len(groups) == len(seen.filled) and all(len(golds) == 1 for golds in groups)
        if one_to_one and candidates("gold", path[-1:], also=[self._name]):
            return True
        return _tells([*groups, empty]) or (empty.total() < seen.filled.total() and _tells(groups))


def _filled_fields(state: Mapping[str, Any], above: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    for name, value in state.items():
        if type(value) is dict:
            yield from _filled_fields(value, (*above, name))
        elif value not in (None, "", []):
            yield (*above, name), value


def _tells(groups: list[Counter[int]]) -> bool:
    """Whether knowing a row's group leaves next to no doubt about its gold."""
    groups = list(filter(None, groups))
    golds = sum(groups, Counter[int]())
    misses = sum(group.total() - max(group.values()) for group in groups)
    blind_misses = golds.total() - max(golds.values())
    return (
        blind_misses >= _ROWS_OUTSIDE_THE_COMMONEST
        and golds.total() >= _ROWS_PER_VALUE * len(groups)
        and misses <= _EXCEPTIONS * blind_misses
    )
