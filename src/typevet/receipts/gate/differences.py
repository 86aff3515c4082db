"""Each metric's difference between two sets of answers to the same rows, with its interval."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from typevet.metrics import scores
from typevet.metrics.paired import mean_interval, student_quantile
from typevet.metrics.resampling import block_weights, blocks_of
from typevet.metrics.scores import Floats, Ints
from typevet.metrics.summary import weighed
from typevet.metrics.totals import Sample, Totals, figures, on_the_rarest_label

_MEANS = ("accuracy", "brier", "log_loss", "mae", "rps", "coverage")
_RESOLUTION = 1e-6
"""Below this, a change in probability is rounding."""


@dataclass(frozen=True)
class Answers:
    """One side as deployed, in its own order of labels."""

    sample: Sample
    abstain_below: float = 0.0

    def by_row(self, metric: str) -> Floats:
        probabilities, gold = self.sample.probabilities, self.sample.gold
        match metric:
            case "brier":
                return scores.row_brier(probabilities, gold)
            case "log_loss":
                return scores.row_log_loss(probabilities, gold)
            case "mae":
                return scores.row_absolute_error(probabilities, gold)
            case "rps":
                return scores.row_rps(probabilities, gold, self.sample.sizes)
        chosen = scores.predicted(probabilities, self.sample.kind, self.sample.threshold)
        if metric == "coverage":
            return 1.0 * (scores.probability_of(probabilities, chosen) >= self.abstain_below)
        return np.asarray(chosen == gold, np.float64)

    def totals(self, blocks: Ints) -> tuple[Totals, Totals]:
        """By block, and of an imagined right answer and an imagined wrong one."""
        totals, imagined = self.sample.totals(blocks), self.sample.imagined_totals()
        answered = self.by_row("coverage")
        totals["answered"] = np.bincount(blocks, answered)
        totals["answered_right"] = np.bincount(blocks, answered * self.by_row("accuracy"))
        return totals, imagined | {"answered": np.ones(2), "answered_right": np.array([1.0, 0])}


class Paired:
    """`mobility` is how far an unseen row might move, from 0 to 1: see `mobility_of`."""

    def __init__(self, base: Answers, new: Answers, units: Ints, mobility: float) -> None:
        self._sides, self._mobility = (base, new), mobility
        self._units = np.unique(units, return_inverse=True)[1]
        self._unit_count = int(self._units.max()) + 1
        self._moves: dict[str, Floats] = {}
        self.rows = len(units)

    def level_moved(self, metric: str) -> bool:
        """Whether a level behind these decisions changed, so that Brier cannot vouch for them."""
        base, new = self._sides
        abstention = metric != "accuracy" and base.abstain_below != new.abstain_below
        return abstention or base.sample.threshold != new.sample.threshold

    def values(self, metric: str) -> tuple[float, float]:
        """Base and new. NaN where undefined."""
        if metric in _MEANS:
            base, new = (float(side.by_row(metric).mean()) for side in self._sides)
        else:
            base, new = (float(seen.get(metric, math.nan)) for seen, _ in self._resampled)
        return base, new

    def interval(self, metric: str, level: float) -> tuple[float, float, float]:
        """New minus base, and its two-sided interval. The metric must be defined on both sides."""
        if metric in _MEANS:
            if metric not in self._moves:
                base, new = (side.by_row(metric) for side in self._sides)
                self._moves[metric] = new - base
            moves = self._moves[metric]
            unseen = max(self._mobility, float(np.abs(moves).max()))
            units = self._units if self._unit_count < self.rows else None
            return mean_interval(moves, units, level, unseen=unseen)
        (base_seen, base_draws), (new_seen, new_draws) = self._resampled
        difference = float(new_seen[metric] - base_seen[metric])
        if self._unit_count < 2:
            return difference, -math.inf, math.inf
        draws, tail = new_draws[metric] - base_draws[metric], (1 + level) / 2
        low, high = np.quantile(draws, [1 - tail, tail]).tolist()
        # Percentiles follow a skew, but run narrow on few units and far out in a tail.
        reach = student_quantile(tail, self._unit_count - 1) * float(draws.std())
        return difference, min(low, difference - reach), max(high, difference + reach)

    @cached_property
    def _resampled(self) -> list[tuple[Totals, Totals]]:
        """For each side, its figures and their draws. Both sides get the same weights."""
        blocks = blocks_of(self._units)
        imagined_weight = self._mobility * self.rows / self._unit_count
        weights = block_weights(int(blocks.max()) + 1, imagined_weight)
        found = []
        # The imagined rows swap places between the sides: one breaks and one is fixed.
        for side, step in zip(self._sides, (1, -1), strict=True):
            by_block, imagined = side.totals(blocks)
            seen = {name: values.sum(axis=0) for name, values in by_block.items()}
            if side.sample.sizes is None:
                imagined = on_the_rarest_label(imagined, seen)
            with_imagined = {
                name: np.concatenate([values, imagined[name][::step]])
                for name, values in by_block.items()
            }
            found.append((_figures(seen, seen), _figures(weighed(weights, with_imagined), seen)))
        return found


def _figures(totals: Totals, seen: Totals) -> Totals:
    answered_accuracy = scores.ratio(totals["answered_right"], totals["answered"])
    return figures(totals, seen) | {"answered_accuracy": answered_accuracy}


def mobility_of(base: Floats, new: Floats) -> float:
    """The most that any probability could move under the largest shift in log odds seen.

    A confident judge can be reworded with no visible effect on a hundred rows, and then flip
    the next. Its odds give it away, while those of a judge that was merely rerun stay put.
    """
    shifts = np.log(np.maximum(new, _RESOLUTION) / np.maximum(base, _RESOLUTION))
    return math.tanh(float(np.ptp(np.asfortranarray(shifts), axis=1).max()) / 4)
