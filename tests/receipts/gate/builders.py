"""Receipts from chosen probabilities, through the recorded backend."""

import numpy as np

from typevet.workflows.judging import judge_rows

NOUL = {"type": "noul", "instructions": "Is this message spam?"}


def draw(count, seed=0):
    """Gold, and P(true) from a judge that is right about nine times in ten."""
    rng = np.random.default_rng(seed)
    gold = (rng.random(count) < 0.4).astype(int)
    return gold, sigmoid(3 * (2 * gold - 1) + rng.normal(0, 2.3, count))


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def jittered(yes, nats, seed=1):
    noise = np.random.default_rng(seed).uniform(-nats, nats, len(yes))
    return sigmoid(np.log(yes / (1 - yes)) + noise)


def rows_of(gold, yes, **columns):
    return [
        {"record_id": f"r{at}", "state": f"message {at}", "gold": str(label), "probability": p}
        | {name: values[at] for name, values in columns.items()}
        for at, (label, p) in enumerate(zip(gold, map(float, yes), strict=True))
    ]


def recorded(rows, question=NOUL, **settings):
    return judge_rows(rows, {"questions": {"spam": question}}, backend="recorded", **settings)


def noul(gold, yes, question=NOUL, **columns):
    return recorded(rows_of(gold, yes, **columns), question)


def undecided(count=60):
    """A fifth of the rows move a long way, half of them for the better."""
    before, after = np.full(count, 0.9), np.full(count, 0.9)
    before[::10], after[1::10] = 0.2, 0.2
    return noul([1] * count, before), noul([1] * count, after)


def codes(diff):
    return [problem.code for problem in diff.problems]
