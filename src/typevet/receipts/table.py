"""A receipt's rows for one question, held as columns."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typevet.metrics.scores import Flags, Floats, Ints
from typevet.metrics.units import units_of

type Objects = NDArray[np.object_]

ARMS = ("seed", "evolved")
UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class RowTable:
    """Text that a row lacks is empty, and a number that it lacks is NaN."""

    record_ids: Objects
    state_digests: Objects
    question_digests: Objects
    """Of a row's own question."""
    twins: Objects
    """Shared by duplicates whose states differ in case or spacing."""
    splits: Objects
    groups: Objects
    labels: Objects
    """A tuple for each row."""
    gold: Ints
    """A position in the row's labels, or `UNLABELLED`."""
    probabilities: Floats
    """Raw, rows by labels. NaN in a failed row, and zero past a row's last label."""
    errors: Objects
    """The reason code of a failed row."""
    fitted: Flags
    """Whether the config was fitted on the row, a duplicate of it or its group."""
    off_option_mass: Floats
    flipped: Floats
    """1 where option orders disagreed, 0 where they agreed."""
    bounded: Objects
    """A tuple of the labels whose probability is an upper bound."""
    slices: dict[str, Objects] = field(default_factory=dict)
    arm_probabilities: dict[str, Floats] = field(default_factory=dict)
    """In an evolution receipt, what each of `ARMS` answered."""
    arm_errors: dict[str, Objects] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def failed(self) -> Flags:
        return np.asarray(np.isnan(self.probabilities[:, 0]))

    @property
    def counted(self) -> Flags:
        """The rows behind the headline figures."""
        return np.asarray(~self.failed & ~self.fitted & (self.gold != UNLABELLED))

    @cached_property
    def sizes(self) -> Ints | None:
        """Each row's number of labels, or None when all rows have the same labels."""
        if len(set(self.labels)) <= 1:
            return None
        return np.fromiter(map(len, self.labels), np.int64, len(self))

    @cached_property
    def units(self) -> Ints:
        """Duplicates and members of a group share a value."""
        return units_of(np.where(self.twins == "", self.state_digests, self.twins), self.groups)

    def gold_texts(self) -> list[str]:
        """As a file of rows has it, except that a Noul's is `false` or `true`."""
        pairs = zip(self.labels, self.gold.tolist(), strict=True)
        return ["" if gold == UNLABELLED else labels[gold] for labels, gold in pairs]

    def take(self, rows: Flags | Ints | slice) -> "RowTable":
        return _combined([self], lambda columns: columns[0][rows])

    def by_id(self) -> "RowTable":
        ids = self.record_ids.tolist()
        return self.take(np.array(sorted(range(len(ids)), key=ids.__getitem__), dtype=np.int64))

    def arm(self, name: str) -> "RowTable":
        """The rows as one wording of an evolution answered them."""
        return replace(
            self, probabilities=self.arm_probabilities[name], errors=self.arm_errors[name]
        )


def joined(tables: Sequence[RowTable]) -> RowTable:
    def join(columns: list[NDArray[Any]]) -> NDArray[Any]:
        if columns[0].ndim == 2:
            width = max(column.shape[1] for column in columns)
            columns = [np.pad(column, ((0, 0), (0, width - column.shape[1]))) for column in columns]
        return np.concatenate(columns)

    return _combined(tables, join)


def _combined(
    tables: Sequence[RowTable], combine: Callable[[list[NDArray[Any]]], NDArray[Any]]
) -> RowTable:
    def combined(parts: list[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {key: combine([part[key] for part in parts]) for key in parts[0]}
        return combine(parts)

    names = (column.name for column in fields(RowTable))
    return RowTable(**{name: combined([getattr(t, name) for t in tables]) for name in names})


def objects(values: Collection[Any]) -> Objects:
    return np.fromiter(values, object, len(values))


def matrix(distributions: Sequence[Collection[float] | None], labels: Iterable[Any]) -> Floats:
    """None, for a failed row, becomes NaN. A row with fewer labels is padded with zeros."""
    width = max(map(len, labels))
    rows = (
        [np.nan] * width
        if shares is None
        else (shares if len(shares) == width else [*shares, *[0.0] * (width - len(shares))])
        for shares in distributions
    )
    cells = np.fromiter(chain.from_iterable(rows), np.float64, len(distributions) * width)
    return cells.reshape(-1, width)
