"""Time `judge`, `receipt show` and `receipt verify` as whole processes, on generated rows.

    python evals/bench/judge_scale.py FOLDER recorded 100000 1000000
    python evals/bench/judge_scale.py FOLDER cached 100000
    python evals/bench/judge_scale.py FOLDER commands 600 100000

`cached` fills the cache through the embedded backend with its `score` replaced by made-up
numbers. Identity, prompts and keys are the real ones, and the timed run is the unchanged command.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

CONFIG = """[questions.is_spam]
type = "noul"
instructions = "Is this text message spam?"
criteria = { true = "An advert or a scam.", false = "A personal message." }
"""
WORDS = [f"{a}{b}{c}" for a in "bcdfghlmnprst" for b in "aeiou" for c in ("", "n", "st", "ble")]
MODEL = "google/flan-t5-small"


def rows_file(folder: Path, count: int) -> Path:
    """Distinct messages of about 90 characters, with ids in no order."""
    path = folder / f"rows-{count}.jsonl"
    if not path.exists():
        draw = random.Random(count)
        with path.open("w") as file:
            for _ in range(count):
                probability = draw.betavariate(0.5, 1.5)
                row = {
                    "id": f"{draw.getrandbits(64):016x}",
                    "text": " ".join(draw.choices(WORDS, k=20)),
                    "label": int(draw.random() < probability),
                    "probability": probability,
                }
                file.write(json.dumps(row) + "\n")
    return path


def timed(title: str, *arguments: object) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "typevet", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{title}: {seconds:.2f} s ({cpu:.2f} s of CPU), {usage.ru_maxrss / 1024:,.0f} MB")
    return seconds


def recorded(folder: Path, counts: list[int]) -> None:
    files = {count: rows_file(folder, count) for count in counts}
    options = ("--backend", "recorded", "-o", folder / "receipt.json")
    times = [timed(f"{n:,} recorded rows", "judge", rows, *options) for n, rows in files.items()]
    print(f"Last over first: {times[-1] / times[0]:.1f}x")


def cached(folder: Path, counts: list[int]) -> None:
    from typevet.backends.embedded.backend import EmbeddedBackend
    from typevet.backends.ports import Scored
    from typevet.receipts.files import load_receipt
    from typevet.workflows.judging import judge_rows

    def made_up(self, prompts, model):
        shares = [random.uniform(0.01, 0.98) for _ in prompts]
        return [Scored((math.log(share), math.log(0.99 - share))) for share in shares]

    for count in counts:
        rows, receipt = rows_file(folder, count), folder / "cached.json"
        with patch.multiple(EmbeddedBackend, score=made_up, prepare=lambda *_: None):
            judge_rows(rows, model=MODEL)
        timed(f"{count:,} cached rows", "judge", rows, "--model", MODEL, "-o", receipt)
        assert load_receipt(receipt)["run"]["cached"] == count


def commands(folder: Path, counts: list[int]) -> None:
    from typevet.receipts.files import load_receipt
    from typevet.receipts.verify import verify
    from typevet.workflows.judging import judge_rows
    from typevet.workflows.prompting import prompts_for
    from typevet.workflows.staleness import staleness

    def called(title, function, *arguments, **options):
        started = time.perf_counter()
        result = function(*arguments, **options)
        print(f"  {title}: {time.perf_counter() - started:.3f} s")
        return result

    config = folder / "typevet.toml"
    timed("--help", "--help")
    for count in counts:
        rows, path = rows_file(folder, count), folder / f"receipt-{count}.json"
        print(f"{count:,} rows")
        timed("  judge", "judge", rows, "--backend", "recorded", "-o", path)
        timed("  prompt", "prompt", rows, "--model", MODEL)
        timed("  receipt show", "receipt", "show", path)
        timed("  receipt verify", "receipt", "verify", path)
        timed("  receipt verify -c", "receipt", "verify", path, "-c", config)
    for count in counts:  # last, since a child's peak memory starts from its parent's
        rows, path = rows_file(folder, count), folder / f"receipt-{count}.json"
        print(f"{count:,} rows, in Python")
        called("save", called("judge_rows", judge_rows, rows, backend="recorded").save, path)
        called("prompts_for", prompts_for, rows, model=MODEL)
        receipt = called("load_receipt", load_receipt, path)
        called("verify", verify, receipt)
        called("staleness", staleness, receipt, config)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (recorded, cached, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="A scratch folder; it gets its own cache.")
    parser.add_argument("job", choices=jobs)
    parser.add_argument("counts", type=int, nargs="+")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "typevet.toml").write_text(CONFIG)
    os.environ["TYPEVET_CACHE_DIR"] = str(given.folder / "cache")
    jobs[given.job](given.folder, given.counts)
