"""Kills `judge` and `evolve` at random moments, and compares their ends with unbroken runs.

    python evals/bench/kills.py [KILLS_EACH] [FLAG...]

It runs the demo, and passes the flags (a smaller --model, say) to both commands.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

CONFIG = Path(__file__).parents[2] / "configs" / "typevet.toml"
COMMANDS = (["judge"], ["evolve", "--components", "instructions,criteria", "--budget", "600"])
# The command as it is, but it names each answer that it is about to store.
LOGGING_TYPEVET = """
from typevet.cli.main import main
from typevet.runtime.cache import AnswerCache
put = AnswerCache.put
def logged(cache, judge, answers):
    print(*(f"judged {key.hex()}" for key in answers), sep="\\n", flush=True)
    put(cache, judge, answers)
AnswerCache.put = logged
main()
"""


def cached(folder):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(folder / "answers.db")) as db:
        return {key.hex() for (key,) in db.execute("SELECT key FROM answers")}
    return set()


def attempt(command, folder, kill_after=None):
    """Kills it a random moment after it has judged that many rows. Returns what it judged."""
    arguments = [sys.executable, "-c", LOGGING_TYPEVET, *command, "-o", folder / "receipt.json"]
    variables = os.environ | {"TYPEVET_CACHE_DIR": str(folder)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    judged = set()
    with subprocess.Popen(arguments, env=variables, text=True, **pipes) as process:
        for line in process.stdout:
            judged.update(line.split()[1:] if line.startswith("judged ") else ())
            if kill_after is not None and len(judged) > kill_after:
                time.sleep(random.expovariate(30))
                process.kill()
                kill_after = None
    return judged, process.returncode


def figures(value):
    if isinstance(value, dict | list):
        return [
            x
            for item in (value.values() if isinstance(value, dict) else value)
            for x in figures(item)
        ]
    return [value] if isinstance(value, float) else []


random.seed(0)
kills, *flags = sys.argv[1:] or ["10"]
for name in COMMANDS:
    command = [*name, "-c", CONFIG, *flags]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        whole, broken = Path(first), Path(second)
        total = len(attempt(command, whole)[0])
        repeated, codes = 0, []
        for left in range(int(kills), -1, -1):
            before = cached(broken)
            share = (total - len(before)) // (left + 2)
            judged, code = attempt(command, broken, random.randint(0, share) if left else None)
            repeated += len(judged & before)
            codes.append(code)
        a, b = (json.loads((folder / "receipt.json").read_text()) for folder in (whole, broken))
    same = all(a.get(key) == b.get(key) for key in ("digests", "evolved_parts", "verdict"))
    gap = max(abs(x - y) for x, y in zip(figures(a["rows"]), figures(b["rows"]), strict=True))
    print(
        f"{name[0]}: {sum(code < 0 for code in codes)} kills, last exit {codes[-1]}, same result: "
        f"{same}, largest difference {gap:.1e}, cached rows judged again: {repeated}",
        flush=True,
    )
