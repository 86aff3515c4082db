"""`typevet serve` beside `typevet judge`: rows/s with many clients, then memory under overload."""

import argparse
import asyncio
import json
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import aiohttp

from typevet.runtime.judge import Judge
from typevet.workflows.judging import judge_rows


@contextmanager
def server(*arguments):
    command = [sys.executable, "-m", "typevet", "serve", "--no-cache", "--port", 0, *arguments]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if "Serving" in line).split()[-1]
        finally:
            process.send_signal(signal.SIGINT)


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024 / 1e6


async def ask_all(url, states, clients):
    """Each client asks again once it has a reply. Returns (status, seconds, body) by state."""
    replies, left = [None] * len(states), enumerate(states)

    async def client(session):
        for at, state in left:
            start = time.perf_counter()
            async with session.post(f"{url}/v1/systemone", json={"state": state}) as reply:
                body = await reply.json()
            replies[at] = (reply.status, time.perf_counter() - start, body)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return replies


def compare_speed(judge, url, rows, options):
    """Both models are warm, so neither time holds a start-up."""
    states = [row["state"] for row in rows]
    for _ in range(options.rounds):
        start = time.perf_counter()
        receipt = judge_rows(rows, judge=judge)
        direct = len(rows) / (time.perf_counter() - start)
        start = time.perf_counter()
        replies = asyncio.run(ask_all(url, states, options.clients))
        served = len(rows) / (time.perf_counter() - start)
        print(f"judge {direct:.1f} rows/s, serve {served:.1f} rows/s: {served / direct:.0%}")
    judged = json.loads(receipt.to_json())["rows"]
    nouls = {row["record_id"]: row["probabilities"]["true"] for row in judged}
    gap = max(
        abs(answer["noul"] - nouls[row["record_id"]])
        for row, (_, _, body) in zip(rows, replies, strict=True)
        for answer in body["answers"].values()
    )
    print(f"largest difference {gap:.1e}; median reply {median(r[1] for r in replies):.2f} s")


def overload(process, url, rows, options):
    """Waves of ten times the queue limit, all sent at once."""
    count = 10 * options.max_queue
    states = [rows[n % len(rows)]["state"] for n in range(count)]
    print(f"before: {resident_megabytes(process):.0f} MB")
    for _ in range(options.waves):
        replies = asyncio.run(ask_all(url, states, count))
        statuses = dict(Counter(status for status, _, _ in replies))
        print(f"{count} at once: {statuses}, {resident_megabytes(process):.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds rows.jsonl and a Noul's typevet.toml")
    parser.add_argument("--model", default="google/flan-t5-base")
    parser.add_argument("--limit", type=int, default=300)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--max-queue", type=int, default=128)
    parser.add_argument("--waves", type=int, default=4)
    options = parser.parse_args()
    config = options.folder / "typevet.toml"
    every = map(json.loads, (options.folder / "rows.jsonl").read_bytes().splitlines())
    rows = list({row["state"]: row for row in every}.values())[: options.limit]
    flags = ["-c", config, "--model", options.model, "--max-queue", options.max_queue]
    with server(*flags) as (process, url):
        if options.rounds:
            with Judge(config, model=options.model, cache=False) as judge:
                judge.judge("Warm up.")
                compare_speed(judge, url, rows, options)
        overload(process, url, rows, options)
