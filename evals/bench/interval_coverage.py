"""How often a 95% interval holds the true figure, and how often the screen's claims are false.

    python evals/bench/interval_coverage.py [TRIALS]

Each judge is a population of 200,000 simulated rows, whose figures stand for the truth.
"""

import sys

import numpy as np

from typevet.metrics.summary import FIGURES, summarise
from typevet.receipts.findings import findings

POPULATION = 200_000


def judge(draw, labels, spread, sharpen, lean=0.0):
    """Gold follows softmax(logits). The judge states softmax(sharpen * logits)."""
    logits = draw.normal(0, spread, (POPULATION, labels))
    logits[:, 0] += lean
    gold = (logits + draw.gumbel(size=logits.shape)).argmax(axis=1)
    stated = np.exp(sharpen * (logits - logits.max(axis=1, keepdims=True)))
    return stated / stated.sum(axis=1, keepdims=True), gold


def blocks(draw, population, kind, rows, trials, copies=1):
    for _ in range(trials):
        units = draw.integers(POPULATION, size=rows // copies).repeat(copies)
        yield summarise(population[0][units], population[1][units], kind=kind, units=units)


def claimed(samples, claim):
    return np.mean([any(f.claim.startswith(claim) for f in findings(block)) for block in samples])


def main(trials):
    draw = np.random.default_rng(0)
    judges = {
        "calibrated Noul": ("noul", judge(draw, 2, 1.5, 1)),
        "overconfident Noul, rare yes": ("noul", judge(draw, 2, 2, 3, lean=4)),
        "calibrated Noul, seldom yes": ("noul", judge(draw, 2, 0.8, 1, lean=2)),
        "overconfident Choice of 10": ("choice", judge(draw, 10, 3, 2)),
        "calibrated Score of 5": ("score", judge(draw, 5, 1.5, 1)),
    }
    for title, (kind, population) in judges.items():
        truth = summarise(*population, kind=kind)
        for rows, copies in ((50, 1), (200, 1), (600, 3), (2000, 1)):
            samples = list(blocks(draw, population, kind, rows, trials, copies))
            held = {
                name: np.mean([low <= truth[name] <= high for low, high in intervals])
                for name in FIGURES[kind]
                if (intervals := [b["intervals"][name] for b in samples if name in b["intervals"]])
            }
            real = claimed(samples, "The miscalibration is real")
            shares = " ".join(f"{name} {share:.2f}" for name, share in held.items())
            print(
                f"{title}, {rows // copies} x {copies}: {shares}; called miscalibrated {real:.3f}"
            )
    blind = judge(draw, 2, 0.1, 1)[0], draw.integers(2, size=POPULATION)
    for rows in (50, 200, 2000):
        share = claimed(blocks(draw, blind, "noul", rows, trials), "The judge beats")
        print(f"blind Noul, {rows}: said to beat guessing {share:.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
