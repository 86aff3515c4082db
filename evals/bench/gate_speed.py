"""Seconds for `typevet receipt diff` as a whole process, and for `diff_receipts`.

With `--jevassert PROGRAM`, that peer's `compare` gets the same answers in the same run.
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

from typevet.receipts.gate.diffing import diff_receipts
from typevet.workflows.judging import judge_rows

QUESTIONS = {"spam": {"type": "noul", "instructions": "Is this spam?"}}
RECEIPTS = ("base.json", "new.json")


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_inputs(folder, count):
    rng = np.random.default_rng(0)
    gold = (rng.random(count) < 0.3).tolist()
    logits = np.where(gold, 2.5, -2.5) + rng.normal(0, 2, count)
    for side in ("base", "new"):
        answers = list(enumerate((1 / (1 + np.exp(rng.normal(0, 0.3, count) - logits))).tolist()))
        rows = [{"record_id": f"r-{at}", "gold": gold[at], "probability": p} for at, p in answers]
        judge_rows(rows, {"questions": QUESTIONS}, backend="recorded").save(folder / f"{side}.json")
        write_lines(
            folder / f"{side}.jsonl",
            (
                {"case_id": f"r-{at}", "answers": {"spam": {"type": "noul", "noul": p}}}
                for at, p in answers
            ),
        )
    pack = {"spec": 0, "id": "pack", "version": "1.0.0", "license": "MIT", "tested": None}
    pack |= {"description": "Rows.", "state": {"description": "A row.", "fields": ["text"]}}
    (folder / "pack").mkdir()
    (folder / "pack/pack.yaml").write_text(json.dumps(pack | {"questions": QUESTIONS}))
    write_lines(
        folder / "pack/cases.jsonl",
        (
            {"id": f"r-{at}", "state": {"text": str(at)}, "expect": {"spam": label}}
            for at, label in enumerate(gold)
        ),
    )


def clocks():
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def measure(folder, peer, repeats):
    def process(*command):
        return lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    ways = {
        "command": process(sys.executable, "-m", "typevet", "receipt", "diff", *RECEIPTS),
        "python": lambda: diff_receipts(*(folder / name for name in RECEIPTS), {}),
    }
    if peer:
        ways["jevassert"] = process(peer, "compare", "pack", "--a=base.jsonl", "--b=new.jsonl")
    seconds = {name: [] for name in ways}
    for _ in range(repeats):
        for name, run in ways.items():
            started = clocks()
            run()
            seconds[name].append(clocks() - started)
    medians = {name: np.median(times, axis=0) for name, times in seconds.items()}
    return {name: f"{wall:.2f} s, {cpu:.2f} s of CPU" for name, (wall, cpu) in medians.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[200, 10_000, 100_000])
    parser.add_argument("--jevassert", metavar="PROGRAM")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for count in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), count)
            print(count, measure(Path(folder), arguments.jevassert, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
