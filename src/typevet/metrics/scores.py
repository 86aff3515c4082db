"""Scores of label distributions against gold.

`probabilities` is rows by labels and `gold` holds label positions. Where rows have different
numbers of labels, the shorter ones are padded with zeros and `sizes` holds each row's count.
Functions of totals work on the last axis, so that they serve a stack of resamples too.
"""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

ECE_BINS = 10
_EPSILON = float(np.finfo(np.float64).eps)


def predicted(probabilities: Floats, kind: str, threshold: float = 0.5) -> Ints:
    """The position of each chosen label. The first wins a tie, but a Noul's threshold is yes."""
    if kind == "noul":
        return (probabilities[:, 1] >= threshold).astype(np.int64)
    return np.asarray(probabilities.argmax(axis=1), dtype=np.int64)


def probability_of(probabilities: Floats, labels: Ints) -> Floats:
    return probabilities[np.arange(len(labels)), labels]


def row_brier(probabilities: Floats, gold: Ints) -> Floats:
    misses = np.array(probabilities, dtype=np.float64)
    misses[np.arange(len(gold)), gold] -= 1
    return np.asarray(np.einsum("ij,ij->i", misses, misses) / 2)


def row_rps(probabilities: Floats, gold: Ints, sizes: Ints | None = None) -> Floats:
    """The ranked probability score, from 0 to 1."""
    width = probabilities.shape[1]
    misses = probabilities.cumsum(axis=1)[:, :-1] - (np.arange(width - 1) >= gold[:, None])
    return np.asarray((misses**2).sum(axis=1) / ((width if sizes is None else sizes) - 1))


def row_loss(probabilities: Floats, gold: Ints, kind: str, sizes: Ints | None = None) -> Floats:
    """One minus the reward."""
    if kind == "score":
        return row_rps(probabilities, gold, sizes)
    return row_brier(probabilities, gold)


def row_log_loss(probabilities: Floats, gold: Ints) -> Floats:
    return -np.log(np.clip(probability_of(probabilities, gold), _EPSILON, 1 - _EPSILON))


def row_absolute_error(probabilities: Floats, gold: Ints) -> Floats:
    """In levels, between the expected level and gold."""
    return np.asarray(np.abs(probabilities @ np.arange(probabilities.shape[1]) - gold))


def forecasts(probabilities: Floats, gold: Ints, kind: str) -> tuple[Floats, Flags]:
    """What calibration is about: each row's stated probability, and whether it came true."""
    if kind == "noul":
        return probabilities[:, 1], gold == 1
    return probabilities.max(axis=1), probabilities.argmax(axis=1) == gold


def ece_bin(stated: Floats) -> Ints:
    return np.minimum((stated * ECE_BINS).astype(np.int64), ECE_BINS - 1)


def reliability(probabilities: Floats, gold: Ints, kind: str) -> tuple[Ints, Floats, Floats]:
    """For each bin: its rows, their mean stated probability, and the share that came true.

    Both are NaN in an empty bin.
    """
    stated, happened = forecasts(probabilities, gold, kind)
    bins = ece_bin(stated)
    counts = np.bincount(bins, minlength=ECE_BINS)
    return (
        counts,
        ratio(np.bincount(bins, stated, ECE_BINS), counts),
        ratio(np.bincount(bins, happened, ECE_BINS), counts),
    )


def ece(probabilities: Floats, gold: Ints, kind: str) -> float:
    stated, happened = forecasts(probabilities, gold, kind)
    return float(np.abs(np.bincount(ece_bin(stated), stated - happened)).sum() / len(gold))


def kappa(chosen: Ints, gold: Ints, *, weighted: bool = False) -> float | None:
    """Cohen's, or with quadratic weights. None when gold and answers are all one label."""
    width = int(max(chosen.max(), gold.max())) + 1
    costs = disagreement_costs(width, weighted)
    answers, golds = (np.bincount(labels, minlength=width) for labels in (chosen, gold))
    value = kappa_of_totals(costs[chosen, gold].sum(), answers, golds, costs)
    return None if np.isnan(value) else float(value)


def disagreement_costs(width: int, weighted: bool) -> Floats:
    apart = np.subtract.outer(np.arange(width), np.arange(width))
    return np.asarray(apart**2 if weighted else apart != 0, dtype=np.float64)


def kappa_of_totals(
    cost: Floats | float, chosen: Floats | Ints, gold: Floats | Ints, costs: Floats
) -> Floats:
    by_chance = ((chosen @ costs) * gold).sum(axis=-1) / gold.sum(axis=-1)
    return 1 - ratio(cost, by_chance)


def placements(scores: Floats, positive: Flags) -> Floats:
    """The share of the other class that each row is ranked rightly against; ties count half.

    The mean over either class is the AUROC.
    """
    _, level = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(level, positive), np.bincount(level, ~positive)
    negatives_below = ratio(negatives.cumsum() - negatives / 2, negatives.sum())
    positives_above = 1 - ratio(positives.cumsum() - positives / 2, positives.sum())
    return np.where(positive, negatives_below[level], positives_above[level])


def ratio(above: Floats | Ints | float, below: Floats | Ints | float) -> Floats:
    """NaN, without a warning, for zero over zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.true_divide(above, below), dtype=np.float64)
