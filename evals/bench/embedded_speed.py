"""Whole-process time of `typevet judge` with a cold cache, beside a transformers script."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from typevet.backends.hub import find_checkpoint
from typevet.runtime.judge import Judge


def timed(command, **variables):
    """Seconds, and what one process used. Too few busy cores mean that the machine was shared."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), env=os.environ | variables, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    seconds = time.perf_counter() - start
    cores = (usage.ru_utime + usage.ru_stime) / seconds
    return seconds, f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {cores:.2f} cores"


def peer_job(config, rows):
    """The very text that the embedded judge reads for each row."""
    with Judge(config, cache=False) as judge:
        prompts = {}
        for row in rows:
            ((prompt,),) = judge.port.prompts(judge.case(row["state"])).values()
            prompts[row["record_id"]] = judge.port.backend.as_read(prompt)
        folder = find_checkpoint(judge.identity["model"]).fetch()
    return {"folder": str(folder), "controls": prompt.controls, "prompts": prompts}


def compare(options, scratch):
    rows = map(json.loads, (options.folder / "rows.jsonl").read_bytes().splitlines())
    rows = [row for row in rows if row["split"] == options.split][: options.limit]
    config, data, job = options.folder / "typevet.toml", scratch / "rows.jsonl", scratch / "job"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    job.write_text(json.dumps(peer_job(config, rows)))
    output = scratch / "output.json"
    judge = [sys.executable, "-m", "typevet", "judge", data, "-c", config, "-o", output]
    ours, used = timed(judge, TYPEVET_CACHE_DIR=str(scratch / "cache"))
    print(f"typevet: {len(rows)} rows in {ours:.1f} s, {used}", flush=True)
    judged = json.loads(output.read_bytes())["rows"]
    for batch in options.batches:
        script = Path(__file__).with_name("embedded_peer.py")
        seconds, used = timed([options.peer, script, job, output, *batch.split(":")])
        theirs = json.loads(output.read_bytes())
        gap = max(
            abs(mine - other)
            for row in judged
            for mine, other in zip(
                row["probabilities"].values(), theirs[row["record_id"]], strict=True
            )
        )
        print(
            f"transformers {batch}: {seconds:.1f} s ({seconds / ours:.2f}x), {used}, "
            f"largest difference {gap:.1e}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds rows.jsonl and typevet.toml")
    parser.add_argument("peer", help="an interpreter that has torch and transformers")
    parser.add_argument("batches", nargs="*", help="such as 16:sorted or 16:unsorted")
    parser.add_argument("--split", default="held_out")
    parser.add_argument("--limit", type=int)
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))
