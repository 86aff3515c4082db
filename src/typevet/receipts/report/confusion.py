"""Gold against the answer: a matrix while it can be read, and then its worst cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from typevet.metrics.scores import Ints
from typevet.receipts.report.curves import Answers

_MOST_LABELS_IN_A_MATRIX = 12
_MOST_LABELS_IN_A_CARD = 3
_MOST_MIX_UPS = 12


@dataclass(frozen=True)
class Confusion:
    labels: Sequence[str]
    counts: Ints
    """Gold by answer."""

    @property
    def is_small(self) -> bool:
        return len(self.labels) <= _MOST_LABELS_IN_A_CARD

    @property
    def fits_a_matrix(self) -> bool:
        return len(self.labels) <= _MOST_LABELS_IN_A_MATRIX

    def by_label(self) -> list[tuple[str, int, float | None, float | None]]:
        """Each label with its gold rows, its recall and its precision."""
        totals = (part.tolist() for part in (self.counts.sum(axis=1), self.counts.sum(axis=0)))
        return [
            (label, gold, right / gold if gold else None, right / said if said else None)
            for label, right, gold, said in zip(
                self.labels, self.counts.diagonal().tolist(), *totals, strict=True
            )
        ]

    def mix_ups(self) -> list[tuple[str, str, int, int]]:
        """The commonest: gold, answer, how often, and out of how many rows with that gold."""
        wrong = self.counts - np.diag(self.counts.diagonal())
        order = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MIX_UPS]
        return [
            (self.labels[g], self.labels[a], int(wrong[g, a]), int(self.counts[g].sum()))
            for g, a in zip(*np.unravel_index(order, wrong.shape), strict=True)
            if wrong[g, a]
        ]


def confusion_of(answers: Answers, names: Sequence[str] | None) -> Confusion | None:
    """None when the rows do not share their labels."""
    if answers.table.sizes is not None:
        return None
    labels = names or answers.table.labels[0]
    width = len(labels)
    cells = np.bincount(answers.table.gold * width + answers.chosen, minlength=width**2)
    return Confusion(labels, cells.reshape(width, width))
