"""The interval of a mean of paired differences, such as each row's rise in Brier."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike


def mean_interval(
    values: ArrayLike,
    units: ArrayLike | None = None,
    level: float = 0.95,
    *,
    unseen: float | None = None,
) -> tuple[float, float, float]:
    """The mean and its two-sided interval, which is unbounded with fewer than two units.

    Student's interval with rows of one unit taken together, and two guards for the samples on
    which that one is too narrow. The end on the side of the longer tail moves out by Johnson's
    (1978) skewness term. And the variance counts one more unit, `unseen` away from the mean (by
    default, a unit that did not change), so a few rows that happen to agree prove nothing.
    """
    rows = np.asarray(values, dtype=np.float64)
    mean = float(rows.mean())
    if units is None:
        residuals, shares = rows - mean, np.full(len(rows), 1 / len(rows))
    else:
        _, unit = np.unique(np.asarray(units), return_inverse=True)
        residuals, shares = np.bincount(unit, rows - mean), np.bincount(unit) / len(rows)
    if len(shares) < 2:
        return mean, -math.inf, math.inf
    # A large unit pulls the mean towards itself, which shrinks its own residual.
    residuals = residuals / np.sqrt(1 - shares)
    typical_share = float(shares @ shares)
    imagined = (mean if unseen is None else unseen) * typical_share * len(rows)
    squares = float(residuals @ residuals) + imagined**2
    if squares**1.5 == 0:
        return mean, mean, mean
    tail = (1 + level) / 2
    reach = student_quantile(tail, freedom=1 / typical_share - 1)
    skew = float((residuals * residuals) @ residuals) / squares**1.5
    lean = skew * (2 * NormalDist().inv_cdf(tail) ** 2 + 1) / 6
    lean *= 1 + abs(lean)  # the first-order term alone falls short when a handful of rows moved
    error = math.sqrt(squares) / len(rows)
    return mean, mean - error * (reach - min(lean, 0)), mean + error * (reach + max(lean, 0))


def student_quantile(tail: float, freedom: float) -> float:
    """Exact at one and two degrees of freedom, then by Abramowitz and Stegun 26.7.5."""
    if freedom < 1.999:
        return math.tan(math.pi * (tail - 0.5))
    if freedom < 2.999:
        return (2 * tail - 1) / math.sqrt(2 * tail * (1 - tail))
    z = NormalDist().inv_cdf(tail)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, start=1))
