"""Fitting calibrators, and choosing among them by cross-validation."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from typevet.metrics.calibrators import SMALLEST_PROBABILITY, Calibrator, Method
from typevet.metrics.scores import Flags, Floats, Ints, row_loss

METHODS: tuple[Method, ...] = ("temperature", "platt", "isotonic")
"""Simplest first."""

# Weak normal priors on standardised logits keep separable rows and absent labels finite.
# The biases share one allowance, since more labels leave fewer rows to each.
_SLOPE_VARIANCE, _BIASES_VARIANCE = 400.0, 200.0
_LEAST_SLOPE = 1e-6
_HIGHEST_FLOOR = 0.005


def fit_calibrator(method: Method, probabilities: Floats, gold: Ints) -> Calibrator:
    if method == "isotonic":
        return _fit_isotonic(probabilities, gold)
    # A rounded 0 lies just past the smallest value seen. Read as 1e-300, it would own the fit.
    floor = None
    if not probabilities.all():
        just_past = float(probabilities[probabilities > 0].min()) / 2
        floor = min(max(just_past, SMALLEST_PROBABILITY), _HIGHEST_FLOOR)
    logits = np.log(np.maximum(probabilities, floor or SMALLEST_PROBABILITY))
    slope, biases = _fit_softmax(logits, gold, with_biases=method == "platt")
    if method == "temperature":
        return Calibrator(method=method, temperature=1 / slope, floor=floor)
    return Calibrator(method=method, slope=slope, biases=biases.tolist(), floor=floor)


def _fit_softmax(logits: Floats, gold: Ints, *, with_biases: bool) -> tuple[float, Floats]:
    """Maximise the likelihood of softmax(slope * logits + biases), with a positive slope.

    scikit-learn has no model in which labels share one slope, so this calls its optimiser.
    """
    from scipy.optimize import minimize

    rows, labels = logits.shape
    logits = logits - logits.mean(axis=1, keepdims=True)
    centre = logits.mean(axis=0) if with_biases else np.zeros(labels)
    scale = max(float((logits - centre).std()), 1e-6)
    features = np.ascontiguousarray(((logits - centre) / scale).T)
    observed = np.r_[features[gold, np.arange(rows)].sum(), np.bincount(gold, minlength=labels)]
    stiffness = 1 / np.r_[_SLOPE_VARIANCE, np.full(labels, _BIASES_VARIANCE / labels)]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores = weights[0] * features + weights[1:, None]
        top = scores.max(axis=0)
        shares = np.exp(scores - top)
        totals = shares.sum(axis=0)
        shares /= totals
        expected = np.append((shares * features).sum(), shares.sum(axis=1))
        loss = (top + np.log(totals)).sum() - weights @ observed + stiffness @ weights**2 / 2
        return loss / rows, (expected - observed + stiffness * weights) / rows

    bounds = [(_LEAST_SLOPE, None)] + [(None, None) if with_biases else (0, 0)] * labels
    start = np.append(1.0, np.zeros(labels))
    with one_blas_thread():
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    slope = float(best[0] / scale)
    return slope, best[1:] - slope * centre


def one_blas_thread() -> AbstractContextManager[Any]:
    """L-BFGS makes many tiny BLAS calls, and on a busy machine each waits for a second thread."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _fit_isotonic(probabilities: Floats, gold: Ints) -> Calibrator:
    labels = probabilities.shape[1]
    fitted = [1] if labels == 2 else range(labels)
    curves = [_rising_curve(probabilities[:, k], gold == k, 1 / labels) for k in fitted]
    return Calibrator(
        method="isotonic", knots=[c[0] for c in curves], values=[c[1] for c in curves]
    )


def _rising_curve(stated: Floats, happened: Flags, doubt: float) -> tuple[list[float], list[float]]:
    # What scikit-learn calls, without the second that importing it takes.
    from scipy.optimize import isotonic_regression

    knots, position = np.unique(stated, return_inverse=True)
    hits, counts = np.bincount(position, happened), np.bincount(position).astype(float)
    # A fraction of a contrary row at each end, so that no finite sample yields certainty.
    hits[0] += doubt
    counts[0] += doubt
    counts[-1] += doubt
    values = isotonic_regression(hits / counts, weights=counts).x.clip(0, 1)
    rises = np.diff(values) > 0
    corners = np.append(True, rises) | np.append(rises, True)
    return knots[corners].tolist(), values[corners].tolist()


def assign_folds(gold: Ints, units: Ints | None, folds: int, seed: int) -> Ints:
    """Each row's fold. A unit stays whole, and labels spread as evenly as units allow."""
    units = np.arange(len(gold)) if units is None else units
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    dealt = np.lexsort((np.random.default_rng(seed).random(len(first)), gold[first]))
    return np.asarray((np.argsort(dealt) % folds)[unit])


def cross_fitted(
    method: Method,
    probabilities: Floats,
    gold: Ints,
    units: Ints | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Floats:
    """Each row calibrated by a fit that saw nothing of its unit. A lone unit stays as it is."""
    calibrated = probabilities.copy()
    fold = assign_folds(gold, units, folds, seed)
    for left_out in (fold == number for number in np.unique(fold)):
        if not left_out.all():
            calibrator = fit_calibrator(method, probabilities[~left_out], gold[~left_out])
            calibrated[left_out] = calibrator.apply(probabilities[left_out])
    return calibrated


@dataclass(frozen=True)
class Contest:
    calibrator: Calibrator | None
    """The winner, fitted on all the rows. None when the raw probabilities won."""
    losses: dict[str, float]
    """The cross-validated loss of "none" and of each method."""


def compare_calibrators(
    probabilities: Floats, gold: Ints, kind: str, units: Ints | None = None, seed: int = 0
) -> Contest:
    """The simplest method within one standard error of the lowest cross-validated loss wins."""
    losses: dict[Method | None, Floats] = {None: row_loss(probabilities, gold, kind)}
    for method in METHODS:
        calibrated = cross_fitted(method, probabilities, gold, units, seed=seed)
        losses[method] = row_loss(calibrated, gold, kind)
    lowest = min(losses.values(), key=np.sum)
    winner = next(m for m, loss in losses.items() if _within_noise(loss - lowest, units))
    return Contest(
        winner and fit_calibrator(winner, probabilities, gold),
        {method or "none": float(loss.mean()) for method, loss in losses.items()},
    )


def _within_noise(excess: Floats, units: Ints | None) -> bool:
    centred = excess - excess.mean()
    if units is not None:
        centred = np.bincount(np.unique(units, return_inverse=True)[1], centred)
    return bool(excess.sum() <= np.linalg.norm(centred))


def choose_calibrator(
    probabilities: Floats, gold: Ints, kind: str, units: Ints | None = None, seed: int = 0
) -> Calibrator | None:
    return compare_calibrators(probabilities, gold, kind, units, seed).calibrator
