"""Levels that meet a wanted rate with 95% confidence, although the same rows chose them.

Taking the level whose observed rate just meets the target misses it about half of the time.
Here each candidate is an exact binomial test, and the tests share one 5% budget in an order
that the scores fix (Learn then Test, Angelopoulos et al. 2021).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from typevet.metrics.paired import mean_interval
from typevet.metrics.scores import Flags, Floats, Ints

RISK = 0.05
_MOST_CANDIDATES = 400


@dataclass(frozen=True)
class Rate:
    """A share of `rows`. Each of `low` and `high` is a one-sided Clopper-Pearson bound."""

    value: float | None
    low: float
    high: float
    rows: int


def rate(happened: Flags, units: Ints, risk: float = RISK) -> Rate:
    if not len(happened):
        return Rate(None, 0.0, 1.0, 0)
    share, evidence = float(happened.mean()), _effective_rows(units)[-1]
    low, high = _lower_bound(share, evidence, risk), 1 - _lower_bound(1 - share, evidence, risk)
    return Rate(share, low, high, len(happened))


def cost_per_row(said_yes: Flags, is_yes: Flags, miss_cost: float, units: Ints) -> Rate:
    """Bounds each kind of mistake by itself, since a costly one may be too rare to be seen."""
    false_yes = rate(said_yes & ~is_yes, units, RISK / 2)
    missed = rate(~said_yes & is_yes, units, RISK / 2)
    return Rate(
        float(_costs(said_yes, is_yes, miss_cost).mean()),
        false_yes.low + miss_cost * missed.low,
        false_yes.high + miss_cost * missed.high,
        len(is_yes),
    )


def rows_needed(target: float, risk: float = RISK) -> int:
    """The fewest rows, all of them right, that prove a rate of `target`."""
    return math.ceil(math.log(risk) / math.log(target))


def level_for_share(
    ranking: Floats, right: Flags, deployed: Floats, target: float, units: Ints
) -> float | None:
    """The lowest level of `deployed` from which up a `target` share of rows is provably right.

    A calibrator flatters the rows that it was fitted on, so the tests read `ranking` and
    `right`, which must not come from such a fit.
    """
    order = np.argsort(-ranking, kind="stable")
    kept = np.flatnonzero(np.append(np.diff(ranking[order]) < 0, True)) + 1
    shares = np.cumsum(right[order])[kept - 1] / kept
    evidence = _effective_rows(units[order])[kept - 1]
    chances = _chance(shares, evidence, target)
    within_reach = kept <= right.sum() / target
    proven = _last_proven(chances[within_reach], evidence[within_reach], target)
    return None if proven is None else _level_keeping(deployed, int(kept[proven]))


def _last_proven(chances: Floats, evidence: Floats, target: float) -> int | None:
    """Tests run in order, and a test that passes hands its budget to the next.

    One early mistake would end a single such chain, so a new one starts at each doubling of
    the rows, and the chains split the budget.
    """
    most = evidence.max(initial=0)
    if most < rows_needed(target):
        return None
    chains = max(1, int(math.log2(most / rows_needed(target))))
    next_start, unstarted = rows_needed(target, RISK / chains), chains
    budget, proven = 0.0, None
    for candidate in np.unique(np.geomspace(1, len(chances), _MOST_CANDIDATES).round()) - 1:
        at = int(candidate)
        while unstarted and evidence[at] >= next_start:
            budget, next_start, unstarted = budget + RISK / chains, next_start * 2, unstarted - 1
        if budget and chances[at] <= budget:
            proven = at
        else:
            budget = 0.0
    return proven


def threshold_for_recall(scores: Floats, is_yes: Flags, target: float, units: Ints) -> float | None:
    """Recall only falls as the threshold rises, so one chain of tests has the whole budget."""
    if not is_yes.any():
        return None
    found = np.sort(scores[is_yes])[::-1]
    shares = np.arange(1, len(found) + 1) / len(found)
    proven = found[_chance(shares, _effective_rows(units[is_yes])[-1], target) <= RISK]
    return _level_keeping(scores, int((scores >= proven[0]).sum())) if len(proven) else None


def threshold_for_cost(scores: Floats, is_yes: Flags, miss_cost: float, units: Ints) -> float:
    """The best threshold for calibrated scores, unless the rows clearly favour another."""
    in_theory = 1 / (1 + miss_cost)
    order = np.argsort(-scores, kind="stable")
    saved = np.cumsum(np.where(is_yes[order], miss_cost, -1.0))
    cuts = np.flatnonzero(np.append(np.diff(scores[order]) < 0, True))
    observed = _level_keeping(scores, int(cuts[saved[cuts].argmax()]) + 1) or 0.0
    ours, theirs = (_costs(scores >= level, is_yes, miss_cost) for level in (observed, in_theory))
    return observed if mean_interval(ours - theirs, units)[2] < 0 else in_theory


def _costs(said_yes: Flags, is_yes: Flags, miss_cost: float) -> Floats:
    return np.where(is_yes, miss_cost, 1.0) * (said_yes != is_yes)


def _level_keeping(scores: Floats, count: int) -> float | None:
    """A short decimal that the top `count` scores reach, less any tied with a lower one.

    It lies in the middle of a gap, where an engine's jitter moves no row across it.
    """
    if count >= len(scores):
        return 0.0
    below = float(np.sort(scores)[-count - 1])
    if below == scores.max():
        return None
    above = float(scores[scores > below].min())
    middle, slack = (below + above) / 2, (above - below) / 4
    decimals = (round(middle, digits) for digits in range(1, 325))
    level = next((short for short in decimals if abs(short - middle) <= slack), middle)
    return level if level > below else above


def _effective_rows(units: Ints) -> Floats:
    """For each prefix, the independent rows it is worth if each unit acts as one (Kish)."""
    order = np.argsort(units, kind="stable")
    earlier_mates = np.empty(len(units))
    earlier_mates[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    return np.asarray(np.arange(1.0, len(units) + 1) ** 2 / np.cumsum(2 * earlier_mates + 1))


def _chance(shares: Floats, rows: Floats, target: float) -> Floats:
    """Of a share at least this high, were the true rate `target`."""
    tail = betainc(shares * rows, (1 - shares) * rows + 1, target)
    return np.asarray(np.where(shares > 0, tail, 1.0))


def _lower_bound(share: float, rows: float, risk: float) -> float:
    return float(betaincinv(share * rows, (1 - share) * rows + 1, risk)) if share else 0.0
