"""How often a chosen threshold or abstain level misses its target, by seeded simulation.

Each trial draws rows from a miscalibrated judge, chooses as `typevet calibrate` does, and
reads the true rate from a fine grid of the judge's exact quantiles.
The naive rule takes the level at which the observed rate just meets the target.
"""

import argparse
from itertools import product

import numpy as np
from scipy.special import ndtri

from typevet.metrics.fitting import fit_calibrator
from typevet.metrics.operating import Labelled, Levels, choose_levels, measure_levels
from typevet.metrics.targets import Targets

TARGETS = {"min_precision": 0.85, "min_recall": 0.85, "max_error": 0.08, "miss_cost": 5.0}


def draw(rng, rows, copies=1):
    gold = (rng.random(rows) < 0.35).astype(int)
    noise = rng.normal(size=rows)
    return judged(gold, noise, np.repeat(np.arange(rows), rng.integers(1, copies + 1, rows)))


def exact_population():
    """A random sample would shift every trial's truth by the same error."""
    counts = (26_000, 14_000)
    noise = np.concatenate([ndtri((np.arange(count) + 0.5) / count) for count in counts])
    return judged(np.repeat([0, 1], counts), noise, np.arange(sum(counts)))


def judged(gold, noise, units):
    yes = 1 / (1 + np.exp(-3 * (noise + 2.2 * gold - 0.5)))
    return Labelled(np.column_stack([1 - yes, yes])[units], gold[units], units, "noul")


def true_value(name, probabilities, gold, levels):
    said = probabilities[:, 1] >= (0.5 if levels.threshold is None else levels.threshold)
    if name == "min_precision":
        return gold[said].mean()
    if name == "min_recall":
        return said[gold == 1].mean()
    if name == "miss_cost":
        return (np.where(gold, TARGETS[name], 1) * (said != gold)).mean()
    answered = np.where(said, probabilities[:, 1], probabilities[:, 0]) >= levels.abstain_below
    return (said != gold)[answered].mean()


def naive_precision(fit, population):
    order = np.argsort(-fit.probabilities[:, 1])
    observed = np.cumsum(fit.gold[order]) / np.arange(1, len(order) + 1)
    last = np.flatnonzero(observed >= TARGETS["min_precision"]).max(initial=0)
    levels = Levels(threshold=fit.probabilities[order[last], 1])
    return true_value("min_precision", population.probabilities, population.gold, levels)


def simulate(rows, method, copies, trials):
    rng = np.random.default_rng(0)
    population = exact_population()
    counts = {name: np.zeros(3) for name in TARGETS}
    naive = 0
    for _ in range(trials):
        fit, held_out = draw(rng, rows, copies), draw(rng, rows, copies)
        calibrator = fit_calibrator(method, fit.probabilities, fit.gold)
        deployed = population.calibrated(calibrator)
        naive += naive_precision(fit, population) < TARGETS["min_precision"]
        for name, wanted in TARGETS.items():
            targets = Targets(**{name: wanted})
            levels = choose_levels(fit, calibrator, targets, Levels())
            if levels.unreachable:
                continue
            value = true_value(name, deployed, population.gold, levels)
            rates = measure_levels(held_out, calibrator, targets, levels)
            if name.startswith("min_"):
                counts[name] += 1, value < wanted, value < rates[name[4:]].low
            else:
                bound = rates["error" if name == "max_error" else "cost"].high
                counts[name] += 1, name == "max_error" and value > wanted, value > bound
    cells = (" / ".join(f"{count / trials:.1%}" for count in row) for row in counts.values())
    print(f"| {rows} | {method} | {copies} | {' | '.join(cells)} | {naive / trials:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print("Each cell: level found / target missed / held-out bound wrong")
    print(f"| Rows | Calibrator | Most copies | {' | '.join(TARGETS)} | Naive precision missed |")
    for rows, method in product((300, 2000), ("platt", "isotonic")):
        simulate(rows, method, 1, trials)
    simulate(300, "platt", 5, trials)
