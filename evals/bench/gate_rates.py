"""How often the gate passes or alarms when the truth is known, by seeded simulation.

Each trial draws rows, with replacement, from real pairs of answers under two wordings, and
applies the default rule. The first trials of every case also go through whole receipts and
`diff_receipts`, which must agree.
"""

import argparse
import json
from collections import Counter
from itertools import islice, product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, special

from typevet.metrics.totals import Sample
from typevet.receipts.gate.checks import check_margins
from typevet.receipts.gate.differences import Answers, Paired, mobility_of
from typevet.receipts.gate.diffing import diff_receipts
from typevet.receipts.gate.result import worst
from typevet.receipts.gate.rules import DEFAULT_MARGINS
from typevet.workflows.judging import judge_rows

SIZES = (100, 500, 2000)
CONFIG = {"questions": {"scam": {"type": "noul"}}}


class Population:
    """Each case takes drawn row numbers and gives P(true) on the base side and on the new."""

    def __init__(self, path):
        document = json.loads(path.read_text())
        self.name = document["model"]
        self.gold = np.array([pair["label"] for pair in document["pairs"]])
        self.answers = np.array([[pair["seed"], pair["evolved"]] for pair in document["pairs"]])
        self.misses = np.abs(self.answers - self.gold[:, None])

    def recorded(self, rng, rows):
        return self.answers[rows].T

    def shuffled(self, rng, rows):
        """A coin says which wording is the base, so the true difference is zero."""
        side = rng.integers(2, size=len(rows))
        return self.answers[rows, side], self.answers[rows, 1 - side]

    def same(self, rng, rows):
        base, _ = self.shuffled(rng, rows)
        return base, base

    def jitter(self, rng, rows):
        return special.expit(
            special.logit(self.same(rng, rows)) + rng.normal(0, 0.1, (2, len(rows)))
        )

    def breaking(self, start, rise):
        """Some right answers turn round, as many as raise the true Brier by `rise`."""
        chance = rise / np.maximum(1 - 2 * self.misses, 0).mean()

        def case(rng, rows):
            base, new = start(rng, rows)
            turns = (np.abs(new - self.gold[rows]) < 0.5) & (rng.random(len(rows)) < chance)
            return base, np.where(turns, 1 - new, new)

        return case

    def drifting(self, start, rise):
        """Every answer moves part of the way to the wrong label."""
        misses = self.misses
        part = optimize.brentq(
            lambda t: ((misses + t * (1 - misses)) ** 2 - misses**2).mean() - rise, 0, 1
        )

        def case(rng, rows):
            base, new = start(rng, rows)
            return base, new + part * (1 - self.gold[rows] - new)

        return case

    def cases(self):
        """The rate's name, the verdict that it counts, and each way to bring it about."""
        yield "nothing changed", "regressed", {"shuffled": self.shuffled, "jitter": self.jitter}
        yield "jitter", "pass", {"jitter": self.jitter}
        for rise, verdict in ((0.02, "pass"), (0.05, "regressed")):
            ways = product((self.breaking, self.drifting), (self.same, self.shuffled))
            named = {f"{way.__name__}, {start.__name__}": way(start, rise) for way, start in ways}
            yield f"worse by {rise}", verdict, named
        yield "harmless rewording", "pass", {"recorded": self.recorded, "shuffled": self.shuffled}


def by_rule(gold, base, new, margins):
    sides = [np.column_stack([1 - yes, yes]) for yes in (base, new)]
    answers = (Answers(Sample(side, gold, "noul", 0.5, None)) for side in sides)
    paired = Paired(*answers, np.arange(len(gold)), mobility_of(*sides))
    return worst(check.verdict for check in check_margins(paired, margins, len(margins)))


def by_receipts(gold, base, new):
    def receipt(answers):
        pairs = enumerate(zip(gold.tolist(), answers.tolist(), strict=True))
        rows = [{"record_id": f"r{at}", "gold": g, "probability": p} for at, (g, p) in pairs]
        return judge_rows(rows, CONFIG, backend="recorded")

    return diff_receipts(receipt(base), receipt(new), CONFIG).verdict


def tally(population, case, size, trials, whole, margins):
    rng, verdicts = np.random.default_rng(size), Counter()
    for trial in range(trials):
        rows = rng.integers(len(population.gold), size=size)
        drawn = population.gold[rows], *case(rng, rows)
        verdict = by_rule(*drawn, margins)
        assert trial >= whole or verdict == by_receipts(*drawn)
        verdicts[verdict] += 1
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JSON files with `model` and `pairs`")
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--whole", type=int, default=1, help="trials through whole receipts")
    parser.add_argument("--also", nargs="*", default=[], help="more metrics, at a margin of 0.02")
    arguments = parser.parse_args()
    margins = DEFAULT_MARGINS | dict.fromkeys(arguments.also, 0.02)
    whole = 0 if arguments.also else arguments.whole
    lines = [
        (population, truth, way, verdict, case)
        for population in map(Population, sorted(arguments.folder.glob("*.json")))
        # The other cases' truth is known for Brier alone.
        for truth, verdict, ways in islice(population.cases(), 1 if arguments.also else None)
        for way, case in ways.items()
    ]
    tallies = Parallel(n_jobs=-1, return_as="generator")(
        delayed(tally)(population, case, size, arguments.trials, whole, margins)
        for population, *_, case in lines
        for size in SIZES
    )
    print(f"{'% of trials at':<65}", *(f"{size:>6}" for size in SIZES))
    for population, truth, way, verdict, _ in lines:
        rates = [100 * next(tallies)[verdict] / arguments.trials for _ in SIZES]
        title = f"{population.name[:12]:<13}{truth:<20}{way:<22}{verdict:<10}"
        print(title, *(f"{rate:6.1f}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
