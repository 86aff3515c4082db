"""Which rows are one piece of evidence: duplicates, members of a group, and chains of both."""

from collections.abc import Collection, Hashable

import numpy as np

from typevet.metrics.scores import Ints


def units_of(twins: Collection[Hashable], groups: Collection[str | None]) -> Ints:
    """A number for each row, shared by rows with the same twin key or the same group."""
    firsts: dict[Hashable, int] = {}
    units = np.fromiter(map(firsts.setdefault, twins, range(len(twins))), np.int64, len(twins))
    if not any(groups):
        return units
    parents = units.tolist()

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row

    leaders: dict[str, int] = {}
    for row, group in enumerate(groups):
        if group:
            ours, theirs = root(row), root(leaders.setdefault(group, row))
            parents[max(ours, theirs)] = min(ours, theirs)
    return np.fromiter(map(root, range(len(parents))), np.int64, len(parents))
