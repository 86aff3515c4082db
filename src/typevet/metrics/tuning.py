"""A calibrator and its levels as one fit, and what that fit does to rows that it never saw."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from typevet.metrics.calibrators import Calibrator, Method
from typevet.metrics.fitting import assign_folds, compare_calibrators, fit_calibrator
from typevet.metrics.operating import Labelled, Levels, choose_levels, decide, measure_decisions
from typevet.metrics.paired import mean_interval
from typevet.metrics.scores import Floats, Ints, row_loss
from typevet.metrics.summary import summarise
from typevet.metrics.targets import Targets
from typevet.metrics.thresholds import Rate
from typevet.questions.answers import DEFAULT_THRESHOLD

FOLDS = 5

type MethodChoice = Method | Literal["auto", "none"]


@dataclass(frozen=True)
class Fit:
    calibrator: Calibrator | None
    levels: Levels
    losses: dict[str, float]
    """The cross-validated loss of each method. Empty when the method was given."""


@dataclass(frozen=True)
class Recipe:
    method: MethodChoice
    targets: Targets
    given: Levels
    """Levels that the user typed, which stay unless a target replaces them."""

    def fit(self, rows: Labelled) -> Fit:
        calibrator, losses = None, {}
        if self.method == "auto":
            contest = compare_calibrators(rows.probabilities, rows.gold, rows.kind, rows.units)
            calibrator, losses = contest.calibrator, contest.losses
        elif self.method != "none":
            calibrator = fit_calibrator(self.method, rows.probabilities, rows.gold)
        return Fit(calibrator, choose_levels(rows, calibrator, self.targets, self.given), losses)


@dataclass(frozen=True)
class Check:
    """Every figure comes from rows that had no part in the fit that scored them."""

    before: dict[str, Any]
    """A receipt's metrics block for the raw judge."""
    after: dict[str, Any]
    threshold: float
    """The one behind the accuracy and kappa of `after`."""
    loss_change: tuple[float, float, float]
    """The paired change in Brier (RPS for a Score), then its 95% interval."""
    rates: dict[str, Rate]
    probabilities: Floats
    """Calibrated, rows by labels."""
    gold: Ints


def check_on(rows: Labelled, fit: Fit, recipe: Recipe) -> Check:
    decisions = decide(rows, fit.calibrator, fit.levels)
    rates = measure_decisions(rows, *decisions, recipe.targets, fit.levels)
    return _check(rows, rows.calibrated(fit.calibrator), fit.levels.threshold, rates)


def check_across_folds(rows: Labelled, fit: Fit, recipe: Recipe) -> Check:
    """Each fold meets the whole recipe, choice of method included, as the others fitted it."""
    if fit.calibrator is None:  # a fold's calibrator must not lend its gain to the raw judge
        recipe = replace(recipe, method="none")
    calibrated = np.empty_like(rows.probabilities)
    chosen, answered = np.empty_like(rows.gold), np.empty(len(rows.gold), bool)
    fold = assign_folds(rows.gold, rows.units, FOLDS, seed=1)
    for inside in (fold == number for number in np.unique(fold)):
        others, own = rows.take(~inside), rows.take(inside)
        partial = recipe.fit(others)
        levels = _nearest_levels(others, partial, recipe)
        calibrated[inside] = own.calibrated(partial.calibrator)
        chosen[inside], answered[inside] = decide(own, partial.calibrator, levels)
    rates = measure_decisions(rows, chosen, answered, recipe.targets, fit.levels)
    # A threshold that these rows chose would flatter their accuracy.
    threshold = None if recipe.targets.for_threshold else recipe.given.threshold
    return _check(rows, calibrated, threshold, rates)


def _nearest_levels(rows: Labelled, fit: Fit, recipe: Recipe) -> Levels:
    """Four folds may fall short of proving what five prove."""
    if not fit.levels.unreachable:
        return fit.levels
    nearest = recipe.targets.model_copy(update=fit.levels.unreachable)
    levels = choose_levels(rows, fit.calibrator, nearest, recipe.given)
    return replace(levels, unreachable={})


def _check(
    rows: Labelled, calibrated: Floats, threshold: float | None, rates: dict[str, Rate]
) -> Check:
    raw, gold, kind, units = rows.probabilities, rows.gold, rows.kind, rows.units
    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    return Check(
        summarise(raw, gold, kind=kind, units=units),
        summarise(calibrated, gold, kind=kind, units=units, threshold=threshold),
        threshold,
        mean_interval(row_loss(calibrated, gold, kind) - row_loss(raw, gold, kind), units),
        rates,
        calibrated,
        gold,
    )
