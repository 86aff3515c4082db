"""The threshold and abstain level that a judge works at: chosen on some rows, checked on others."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field

from typevet.metrics import thresholds
from typevet.metrics.calibrators import Calibrator
from typevet.metrics.fitting import cross_fitted
from typevet.metrics.scores import Flags, Floats, Ints, predicted, probability_of
from typevet.metrics.targets import Targets
from typevet.metrics.thresholds import Rate, rate
from typevet.questions.answers import DEFAULT_THRESHOLD

type Search = Callable[[float], float | None]
"""From a wanted rate to the level that proves it."""


@dataclass(frozen=True)
class Labelled:
    probabilities: Floats
    gold: Ints
    units: Ints
    kind: str

    def calibrated(self, calibrator: Calibrator | None) -> Floats:
        return calibrator.apply(self.probabilities) if calibrator else self.probabilities

    def take(self, rows: Flags) -> "Labelled":
        return Labelled(self.probabilities[rows], self.gold[rows], self.units[rows], self.kind)


@dataclass(frozen=True)
class Levels:
    threshold: float | None = None
    abstain_below: float | None = None
    unreachable: dict[str, float | None] = field(default_factory=dict)
    """Each target that the rows cannot prove, with the nearest whole percent that they can."""


def choose_levels(
    rows: Labelled, calibrator: Calibrator | None, targets: Targets, given: Levels, seed: int = 0
) -> Levels:
    """A level that no target asks for stays as `given`."""
    deployed, is_yes = rows.calibrated(calibrator), rows.gold == 1
    threshold, abstain_below = given.threshold, given.abstain_below
    unreachable: dict[str, float | None] = {}

    def reach(name: str, wanted: float, search: Search) -> float | None:
        level = search(wanted)
        if level is None:
            unreachable[name] = _best_provable(search, wanted)
        return level

    def for_precision(wanted: float) -> float | None:
        # Calibration keeps a Noul's order, and the raw order owes nothing to these rows' gold.
        raw = rows.probabilities[:, 1]
        return thresholds.level_for_share(raw, is_yes, deployed[:, 1], wanted, rows.units)

    def for_recall(wanted: float) -> float | None:
        return thresholds.threshold_for_recall(deployed[:, 1], is_yes, wanted, rows.units)

    if targets.min_precision:
        threshold = reach("min_precision", targets.min_precision, for_precision)
    if targets.min_recall:
        threshold = reach("min_recall", targets.min_recall, for_recall)
    if targets.miss_cost:
        cost = targets.miss_cost
        threshold = thresholds.threshold_for_cost(deployed[:, 1], is_yes, cost, rows.units)
    if targets.max_error:
        search = _abstain_search(rows, calibrator, threshold, seed)
        abstain_below = reach("max_error", 1 - targets.max_error, search)
        if accuracy := unreachable.get("max_error"):
            unreachable["max_error"] = round(1 - accuracy, 2)
    return Levels(threshold, abstain_below, unreachable)


def _abstain_search(
    rows: Labelled, calibrator: Calibrator | None, threshold: float | None, seed: int
) -> Search:
    unflattered = rows.probabilities
    if calibrator:
        unflattered = cross_fitted(calibrator.method, unflattered, rows.gold, rows.units, seed=seed)
    ranking, right = confidence_and_rightness(unflattered, rows, threshold)
    deployed, _ = confidence_and_rightness(rows.calibrated(calibrator), rows, threshold)
    return lambda wanted: thresholds.level_for_share(ranking, right, deployed, wanted, rows.units)


def _best_provable(search: Search, wanted: float) -> float | None:
    lower = [percent / 100 for percent in range(1, 100) if percent / 100 < wanted]
    provable = bisect_left(lower, True, key=lambda target: search(target) is None)
    return lower[provable - 1] if provable else None


def confidence_and_rightness(
    probabilities: Floats, rows: Labelled, threshold: float | None
) -> tuple[Floats, Flags]:
    chosen = predicted(probabilities, rows.kind, _or_default(threshold))
    return probability_of(probabilities, chosen), chosen == rows.gold


def measure_levels(
    rows: Labelled, calibrator: Calibrator | None, targets: Targets, levels: Levels
) -> dict[str, Rate]:
    """The bounds hold however the levels were chosen, so long as `rows` had no part in it."""
    return measure_decisions(rows, *decide(rows, calibrator, levels), targets, levels)


def decide(rows: Labelled, calibrator: Calibrator | None, levels: Levels) -> tuple[Ints, Flags]:
    """Each row's label, and whether the judge answers it."""
    deployed = rows.calibrated(calibrator)
    chosen = predicted(deployed, rows.kind, _or_default(levels.threshold))
    return chosen, probability_of(deployed, chosen) >= (levels.abstain_below or 0)


def measure_decisions(
    rows: Labelled, chosen: Ints, answered: Flags, targets: Targets, levels: Levels
) -> dict[str, Rate]:
    """The rates that matter for whichever of `levels` are set."""
    units, rates = rows.units, {}
    if levels.threshold is not None:
        said_yes, is_yes = chosen == 1, rows.gold == 1
        rates["precision"] = rate(is_yes[said_yes], units[said_yes])
        rates["recall"] = rate(said_yes[is_yes], units[is_yes])
        if targets.miss_cost:
            rates["cost"] = thresholds.cost_per_row(said_yes, is_yes, targets.miss_cost, units)
    if levels.abstain_below is not None:
        rates["error"] = rate((chosen != rows.gold)[answered], units[answered])
        rates["coverage"] = rate(answered, units)
    return rates


def _or_default(threshold: float | None) -> float:
    return DEFAULT_THRESHOLD if threshold is None else threshold
