"""Seconds for `typevet calibrate` and `typevet receipt report` as whole processes.

The peer is the shortest scikit-learn script that chooses a calibrator by cross-validation.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CONFIG = '[questions.spam]\ntype = "noul"\n[judge]\nbackend = "recorded"\n'
PEER = """
import numpy as np, pandas as pd
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import KFold
rows = pd.read_json("rows.jsonl", lines=True)
fit, held = rows[rows.split != "held_out"], rows[rows.split == "held_out"]
def logit(rows): return np.log(rows.probability / (1 - rows.probability)).to_frame()
def linear(bias):
    return lambda a, b: LogisticRegression(fit_intercept=bias).fit(logit(a), a.gold).predict_proba(logit(b))[:, 1]
def isotonic(a, b):
    return IsotonicRegression(out_of_bounds="clip").fit(a.probability, a.gold).predict(b.probability)
def loss(method):
    folds = ((fit.iloc[a], fit.iloc[b]) for a, b in KFold(5).split(fit))
    return sum(brier_score_loss(b.gold, method(a, b)) for a, b in folds)
print(brier_score_loss(held.gold, min(linear(False), linear(True), isotonic, key=loss)(fit, held)))
"""  # noqa: E501
TYPEVET = [sys.executable, "-m", "typevet"]


def write_rows(folder, count):
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(word) for word in rng.choice(list("abcdefghijkl"), (5000, 5))])
    gold = (rng.random(count) < 0.3).astype(int)
    stated = 1 / (1 + np.exp(-2 * (rng.normal(size=count) + 2 * gold)))
    words = vocabulary[(rng.zipf(1.3, (count, 14)) + 3 * gold[:, None]) % len(vocabulary)]
    splits = rng.choice(["train", "validation", "held_out"], count, p=[0.3, 0.3, 0.4]).tolist()
    with (folder / "rows.jsonl").open("w") as file:
        for at, split in enumerate(splits):
            row = {"id": at, "text": f"{' '.join(words[at])} {at}", "gold": int(gold[at])}
            print(json.dumps(row | {"probability": stated[at], "split": split}), file=file)
    (folder / "typevet.toml").write_text(CONFIG)


def seconds(command, folder, runs):
    """The least wall time, with the least CPU time in brackets."""
    times = []
    for _ in range(runs):
        started, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append((time.perf_counter() - started, sum(os.times()[2:4]) - used))
    return "{:.2f} ({:.2f})".format(*np.min(times, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    calibrate = [*TYPEVET, "calibrate", "rows.jsonl", "--write", "fitted.toml"]
    report = [*TYPEVET, "receipt", "report", "receipt.json"]
    commands = {
        "calibrate": calibrate,
        "calibrate, every row": [*calibrate, "--limit", "10000000"],
        "scikit-learn script": [sys.executable, "-c", PEER],
        "report": report,
        "report --data": [*report, "--data", "rows.jsonl"],
    }
    print(f"| Rows | {' | '.join(commands)} |")
    for count in given.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_rows(Path(folder), count)
            seconds([*TYPEVET, "judge", "rows.jsonl", "-o", "receipt.json"], folder, 1)
            cells = (seconds(command, folder, given.runs) for command in commands.values())
            print(f"| {count:,} | {' | '.join(cells)} |", flush=True)
