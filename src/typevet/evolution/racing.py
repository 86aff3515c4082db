"""A child against its parent on growing random samples of the validation rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log2, sqrt
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from typevet.datasets.rows import CheckedRow
from typevet.evolution.components import Wording
from typevet.evolution.trials import Trials
from typevet.metrics.fitting import cross_fitted
from typevet.metrics.scores import row_loss

type Objective = Literal["raw", "calibrated"]
OBJECTIVES: tuple[Objective, ...] = ("raw", "calibrated")
type Floats = NDArray[np.float64]

_FIRST_SAMPLE = {"raw": 16, "calibrated": 64}  # a calibrator needs rows to fit on
_RACES_PER_DRAW = 4
_FINAL_BAR = 0.8
"""Standard errors by which a child must lead once the rows run out."""
_SMALLEST_GAIN = 0.01
"""As a share of the parent's loss. Less is not worth the rows to measure it."""


@dataclass(frozen=True)
class Result:
    won: bool
    gain: float
    reward: float
    rows: int


class Track:
    """Hard rows and rare labels tell wordings apart, so they are drawn first and weighted down."""

    def __init__(
        self, trials: Trials, rows: Sequence[CheckedRow], objective: Objective, seed: int
    ) -> None:
        self.rows = rows
        self._trials = trials
        self._objective = objective
        self._rng = np.random.default_rng(seed)
        self._gold = trials.gold(rows)
        self._latest_loss = np.zeros(len(rows))
        self._lots, self._races_on_draw = self._draw_lots(), 0

    def reward(self, wording: Wording) -> float:
        """On every row."""
        self._latest_loss = self._losses(wording, np.arange(len(self.rows)))
        return 1 - float(self._latest_loss.mean())

    def race(self, parent: Wording, child: Wording) -> Result:
        known = not self._trials.unjudged(parent, self.rows)
        if known:
            self.reward(parent)
        # A new draw costs rows for a parent that won early, so one draw serves a few races.
        if known or self._races_on_draw >= _RACES_PER_DRAW:
            self._lots, self._races_on_draw = self._draw_lots(), 0
        self._races_on_draw += 1
        for sample, weights in self._samples():
            self._afford(parent, child, sample)
            before, after = self._losses(parent, sample), self._losses(child, sample)
            gain = float(weights @ (before - after))
            error = sqrt(float(np.sum((weights * (before - after - gain)) ** 2)))
            worthwhile = _SMALLEST_GAIN * float(weights @ before)
            lose_below, win_above = _bars(len(sample), last=len(sample) == len(self.rows))
            won = gain > max(win_above * error, worthwhile)
            if won or gain <= lose_below * error or gain + 2 * error <= worthwhile:
                break
        if won:
            self._latest_loss[sample] = after
            self._races_on_draw = _RACES_PER_DRAW  # the rows that it won on flatter it
        return Result(won, gain, 1 - float(weights @ after), len(sample))

    def _afford(self, parent: Wording, child: Wording, sample: NDArray[np.intp]) -> None:
        """Whichever of the two is left must still be judged on every row at the end."""
        rows = [self.rows[position] for position in sample]
        unjudged = self._trials.unjudged
        if_parent_stays = len(unjudged(child, rows)) + len(unjudged(parent, self.rows))
        if_child_wins = len(unjudged(parent, rows)) + len(unjudged(child, self.rows))
        self._trials.require(max(if_parent_stays, if_child_wins))

    def _losses(self, wording: Wording, sample: NDArray[np.intp]) -> Floats:
        gold = self._gold[sample]
        shares = self._trials.probabilities(wording, [self.rows[position] for position in sample])
        if self._objective == "calibrated":
            shares = cross_fitted("platt", shares, gold)
        return row_loss(shares, gold, self._trials.kind)

    def _draw_lots(self) -> Floats:
        """Uniform for each row, and evenly spread within each label."""
        lots = np.empty(len(self.rows))
        for label in np.unique(self._gold):
            count = int((self._gold == label).sum())
            ranks = self._rng.permutation(count) + 1 - self._rng.random(count)
            lots[self._gold == label] = ranks / count
        return lots

    def _samples(self) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        """Nested priority samples, with weights that undo the unequal chances of being drawn."""
        interest = np.ones(len(self.rows))
        if self._objective == "raw":
            difficulty = np.sqrt(self._latest_loss) + 1e-9
            rarity = np.bincount(self._gold)[self._gold] ** -0.3
            interest = (difficulty + 0.6 * difficulty.mean()) * rarity
        priority = interest / self._lots
        order = np.argsort(-priority, kind="stable")
        size = _FIRST_SAMPLE[self._objective]
        while size * 1.25 < len(order):
            sample = order[:size]
            weights = 1 / np.minimum(1, interest[sample] / priority[order[size]])
            yield sample, weights / weights.sum()
            size *= 2
        yield np.arange(len(order)), np.full(len(order), 1 / len(order))


def _bars(rows: int, last: bool) -> tuple[float, float]:
    """In standard errors. They close in as the sample doubles, and meet at its end."""
    if last:
        return _FINAL_BAR, _FINAL_BAR
    doublings = log2(rows / 16)
    win_above = max(3.3 - 0.55 * doublings, 1.5) if doublings else float("inf")
    return min(-1.0 + 0.5 * doublings, _FINAL_BAR), win_above
