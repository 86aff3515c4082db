"""Seeded random weights for intervals, and the ECE that chance alone produces.

`verify` recomputes every interval, so all draws come from PCG64's raw stream, which NumPy keeps
the same in every release. Its distributions carry no such promise.
"""

from functools import cache

import numpy as np

from typevet.metrics.scores import ECE_BINS, Flags, Floats, Ints, ece_bin

DRAWS = 2000
MAX_BLOCKS = 1000


def _uniforms(seed: int, rows: int, columns: int = DRAWS) -> Floats:
    """Strictly between 0 and 1."""
    raw = np.random.PCG64(seed).random_raw(rows * columns)
    return np.asarray(((raw >> np.uint64(12)) + 0.5) * 2.0**-52).reshape(rows, columns)


@cache
def _normals() -> Floats:
    radius, turn = _uniforms(1, ECE_BINS), _uniforms(2, ECE_BINS)
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn))


@cache
def _exponentials(rows: int) -> Floats:
    return -np.log(_uniforms(0, rows))


def _first_exponentials(rows: int) -> Floats:
    """One stream whatever `rows` is, drawn in two sizes so that small sets stay quick."""
    return _exponentials(MAX_BLOCKS if rows > 200 else 200)[:rows]


def blocks_of(units: Ints) -> Ints:
    """Units numbered from zero, pooled at random when there are many.

    Pools of independent units are independent too, so the cost of an interval stops growing.
    """
    count = int(units.max()) + 1
    if count <= MAX_BLOCKS:
        return units
    pools: Ints = np.argsort(_uniforms(3, 1, count)[0], kind="stable") % MAX_BLOCKS
    return pools[units]


def block_weights(blocks: int, imagined_weight: float) -> Floats:
    """Draws by blocks: a Bayesian bootstrap. Two more columns weigh half of `imagined_weight`."""
    halves = _normals()[:2] ** 2 / 2
    return np.vstack([_first_exponentials(blocks), halves * imagined_weight]).T


def ece_noise_floor(stated: Floats, happened: Flags, units: Ints) -> float:
    """The ECE that a perfectly calibrated judge with these probabilities stays under 19 in 20."""
    bins = ece_bin(stated)
    if len(stated) <= MAX_BLOCKS:
        with np.errstate(divide="ignore"):
            came_true = _first_exponentials(len(stated)) > -np.log(stated)[:, None]
        counts = [came_true[bins == at].sum(axis=0, dtype=np.int16) for at in range(ECE_BINS)]
        gaps = np.array(counts) - np.bincount(bins, stated, ECE_BINS)[:, None]
    else:
        variances = np.bincount(bins, stated * (1 - stated), ECE_BINS)
        gaps = np.sqrt(variances)[:, None] * _normals()
    floor = np.quantile(np.abs(gaps).sum(axis=0), 0.95) / len(stated)
    return min(1.0, float(floor * np.sqrt(_design_effect(happened - stated, bins, units))))


def _design_effect(residuals: Floats, bins: Ints, units: Ints) -> float:
    """How much more the bins' totals vary because rows of one unit err together."""
    if units.max() + 1 == len(units):
        return 1.0
    centred = residuals - np.bincount(bins, residuals)[bins] / np.bincount(bins)[bins]
    _, cell = np.unique(units * ECE_BINS + bins, return_inverse=True)
    alone = float(centred @ centred)
    return max(1.0, float((np.bincount(cell, centred) ** 2).sum()) / alone) if alone > 1e-9 else 1.0
