"""Rows a second and peak memory of `load_rows` for each file type, and of cache lookups.

python evals/bench/reading_speed.py ROWS.jsonl --rows 100000

ROWS.jsonl lends its texts. Each reading runs in a process of its own. pandas, which only parses
the file and checks nothing, is timed beside it.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KINDS = ("jsonl", "csv", "parquet", "xlsx")


def write(texts: list[str], count: int, path: Path) -> None:
    from typevet.datasets.writers import table_writer

    chance = random.Random(0)
    with table_writer(path, ["id", "text", "label", "probability"]) as add:
        for number in range(count):
            text = f"{texts[number % len(texts)]} {number}"
            label, share = chance.randrange(2), chance.random()
            add({"id": f"r{number}", "text": text, "label": label, "probability": share})


def read(reader: str, path: Path) -> int:
    if reader == "pandas":
        import pandas as pd

        if path.suffix == ".jsonl":
            return len(pd.read_json(path, lines=True))
        parse = {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}
        return len(parse[path.suffix](path))
    from typevet.datasets.loading import load_rows
    from typevet.questions.types import Noul

    return sum(1 for _ in load_rows(path, {"spam": Noul()}, recorded=True))


def time_cache(count: int, folder: Path) -> None:
    from itertools import batched

    from typevet.backends.ports import Scored
    from typevet.runtime.cache import AnswerCache

    cache, chance = AnswerCache(folder), random.Random(0)
    keys = [chance.randbytes(20) for _ in range(count)]
    cache.put(cache.register({"model": "bench"}), dict.fromkeys(sorted(keys), Scored((-1.0, -0.5))))
    started = time.perf_counter()
    found = sum(len(cache.get(window)) for window in batched(keys, 4096))
    print(f"cache    lookups  {found:>9,} rows {time.perf_counter() - started:6.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    parser.add_argument("--step", choices=["write", "typevet", "pandas"], help=argparse.SUPPRESS)
    parser.add_argument("--target", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step == "write":
        lines = given.file.read_text().split("\n")
        write([json.loads(line)["state"] for line in lines if line], given.rows, given.target)
    elif given.step:
        started = time.perf_counter()
        rows = read(given.step, given.target)
        seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        kind = given.target.suffix[1:]
        print(f"{kind:8} {given.step:8} {rows:>9,} rows {seconds:6.2f} s {peak:6.0f} MB")
    else:
        with tempfile.TemporaryDirectory() as folder:
            for kind in given.kinds:
                for step in ("write", "typevet", "pandas"):
                    target = ["--step", step, "--target", f"{folder}/rows.{kind}"]
                    subprocess.run([sys.executable, *sys.argv, *target], check=True)
            time_cache(given.rows, Path(folder))


if __name__ == "__main__":
    main()
