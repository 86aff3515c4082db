"""How often `improved` appears when wording has no effect but noise.

    python evals/bench/evolve_null.py [RUNS]

The made-up judge has a fixed opinion of each row. A wording only adds its own noise to that, from
one distribution, so every wording has the same expected Brier and any gain is luck.
"""

import os
import sys
import tempfile
from math import exp
from random import Random

from typevet import Judge, evolve_wording
from typevet.testing import FakeScoringPort

CONFIG = {"questions": {"q": {"type": "noul", "instructions": "Is this message urgent?"}}}
SPLITS = ("train", "validation", "held_out")


def verdicts(run, count, base_rate, noise):
    draw = Random(f"{run} {count} {base_rate}")
    gold = [draw.random() < base_rate for _ in range(3 * count)]
    opinions = {
        f"run {run} row {at}": draw.gauss(2 * yes - 1.5, 1.5) for at, yes in enumerate(gold)
    }
    rows = [
        {"state": state, "gold": yes, "split": SPLITS[at % 3]}
        for at, (state, yes) in enumerate(zip(opinions, gold, strict=True))
    ]

    def reply(prompt):
        yes = 1 / (1 + exp(-Random(prompt.text).gauss(opinions[prompt.state], noise)))
        return [1 - yes, yes]

    with Judge(CONFIG, port=FakeScoringPort(reply), format="letters-v1", cache=False) as judge:
        found = evolve_wording(rows, judge=judge, components="instructions,criteria", seed=run)
    return found.evolved_parts != found.seed_parts, found.improved


runs = int(sys.argv[1]) if sys.argv[1:] else 200
for count, base_rate, noise in ((25, 0.5, 1.0), (60, 0.12, 0.5), (150, 0.3, 1.0)):
    results = []
    for run in range(runs):
        with tempfile.TemporaryDirectory() as os.environ["TYPEVET_CACHE_DIR"]:
            results.append(verdicts(run, count, base_rate, noise))
    reworded, improved = map(sum, zip(*results, strict=True))
    print(
        f"{count} rows a split, {base_rate:.0%} true, noise {noise}: of {runs} runs, "
        f"{reworded} had a winner and {improved} said improved",
        flush=True,
    )
