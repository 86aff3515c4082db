"""Rows a second on one llama-server, beside the `typevet` 0.11 package from PyPI.

Start it from the checkout's root with `python -m evals.bench.server_llama`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from tests.llama_server import TEXT_MODEL, llama_server


def timed(name, count, command, failures, **options):
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    seconds = time.perf_counter() - start
    if not done.stdout:
        sys.exit(done.stderr)
    failed = failures(done.stdout)
    print(f"{name}: {seconds:.1f} s, {count / seconds:.2f} rows/s, {failed} failed", flush=True)


def errors(receipt):
    return sum(metrics["errors"] for metrics in json.loads(receipt)["metrics"].values())


def compare(options, url, scratch):
    config, data = options.folder / "typevet.toml", scratch / "rows.jsonl"
    rows = map(json.loads, (options.folder / "rows.jsonl").read_bytes().splitlines())
    rows = [row for row in rows if row["split"] == "held_out"][: options.limit]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    judge = [sys.executable, "-m", "typevet", "judge", data, "-c", config, "--url", url, "--json"]
    cold = os.environ | {"TYPEVET_CACHE_DIR": str(scratch / "cache")}
    timed("typevet", len(rows), [*judge, "-o", scratch / "receipt.json"], errors, env=cold)
    job = {"url": url, "states": [row["state"] for row in rows]}
    job["questions"] = tomllib.loads(config.read_text())["questions"]
    peer = [options.peer, Path(__file__).with_name("server_llama_peer.py")]
    for threads in options.threads:
        name, given = f"typevet 0.11, {threads} at a time", json.dumps(job | {"threads": threads})
        timed(name, len(rows), peer, lambda output: int(output.split()[-1]), input=given)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds rows.jsonl and typevet.toml")
    parser.add_argument("peer", help="an interpreter that has typevet==0.11.0")
    parser.add_argument("--limit", type=int, default=60)
    parser.add_argument("--threads", type=int, nargs="*", default=[1], help="for the peer")
    with llama_server(TEXT_MODEL) as url, tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), url, Path(scratch))
