"""The numbers behind the diagrams."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from typevet.metrics.scores import (
    ECE_BINS,
    Floats,
    Ints,
    ece_bin,
    forecasts,
    predicted,
    probability_of,
    reliability,
)
from typevet.receipts.measuring import Entry, deployed_probabilities, threshold_of
from typevet.receipts.table import RowTable

_DRAWS = 4000
_MOST_POINTS = 250


@dataclass(frozen=True)
class Answers:
    """Labelled rows, answered as deployed."""

    table: RowTable
    entry: Entry

    @classmethod
    def counted(cls, table: RowTable, entry: Entry) -> "Answers":
        """The rows behind the headline figures."""
        return cls(table.take(table.counted), entry)

    @property
    def kind(self) -> str:
        return str(self.entry["type"])

    @cached_property
    def probabilities(self) -> Floats:
        return deployed_probabilities(self.table, self.entry)

    @cached_property
    def chosen(self) -> Ints:
        return predicted(self.probabilities, self.kind, threshold_of(self.entry))


@dataclass(frozen=True)
class Reliability:
    """One value for each bin of ECE that holds a row."""

    rows: Ints
    stated: Floats
    observed: Floats
    low: Floats
    """With `high`, where `observed` falls 19 times in 20 for a calibrated judge."""
    high: Floats

    @property
    def outside(self) -> Ints:
        return np.flatnonzero((self.observed < self.low) | (self.observed > self.high))


def reliability_curve(answers: Answers) -> Reliability:
    scored = answers.probabilities, answers.table.gold, answers.kind
    rows, stated, observed = reliability(*scored)
    bins = np.flatnonzero(rows)
    # Rows of one unit err together, so a bin is worth Kish's effective number of rows.
    cells, sizes = np.unique(
        answers.table.units * ECE_BINS + ece_bin(forecasts(*scored)[0]), return_counts=True
    )
    worth = (rows[bins] ** 2 / np.bincount(cells % ECE_BINS, sizes**2)[bins]).astype(np.int64)
    draws = np.random.default_rng(0).binomial(worth, stated[bins].clip(0, 1), (_DRAWS, len(bins)))
    low, high = np.quantile(draws / worth, [0.025, 0.975], axis=0, method="inverted_cdf")
    return Reliability(rows[bins], stated[bins], observed[bins], low, high)


@dataclass(frozen=True)
class RiskCurve:
    """Answering the surest rows first. Rows of equal confidence come in together."""

    confidence: Floats
    coverage: Floats
    risk: Floats

    def thinned(self) -> tuple[Floats, Floats]:
        kept = np.unique(np.linspace(0, len(self.risk) - 1, _MOST_POINTS).round().astype(int))
        return self.coverage[kept], self.risk[kept]

    def at_coverage(self, share: float) -> int:
        return int(np.searchsorted(self.coverage, share))

    def tenths(self) -> list[int]:
        return sorted({self.at_coverage(tenth / 10) for tenth in range(1, 11)})

    def at_level(self, abstain_below: float) -> int | None:
        answered = int((self.confidence >= abstain_below).sum())
        return answered - 1 if answered else None


def risk_curve(answers: Answers) -> RiskCurve:
    confidence = probability_of(answers.probabilities, answers.chosen)
    order = np.argsort(-confidence, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(confidence[order]) < 0, True))
    wrong = np.cumsum((answers.chosen != answers.table.gold)[order])
    return RiskCurve(confidence[order][ends], (ends + 1) / len(order), wrong[ends] / (ends + 1))
