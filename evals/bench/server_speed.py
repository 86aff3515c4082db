"""Rows a second against a stub with a fixed latency, with a cold cache, beside two peers."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from typevet import Judge

QUESTIONS = {"is_spam": {"type": "noul", "instructions": "Is this text message spam?"}}


def text(number):
    return f"Message {number}: your parcel is waiting at the depot, reply YES to claim it today."


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def timed(*command, **variables):
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - start


def library(options, url, count, scratch):
    """`judge_many` on an open judge."""
    os.environ["TYPEVET_CACHE_DIR"] = str(scratch)
    settings = {"backend": options.backend, "concurrency": options.concurrency}
    with Judge({"questions": QUESTIONS}, url=url, **settings) as judge:
        start = time.perf_counter()
        responses = judge.judge_many([text(number) for number in range(count)])
        assert all(response.answers for response in responses)
        return time.perf_counter() - start


def command(options, url, count, scratch):
    rows, config, receipt = (scratch / name for name in ("rows.jsonl", "c.json", "receipt.json"))
    write_lines(rows, ({"state": text(n), "gold": str(n % 2)} for n in range(count)))
    config.write_text(json.dumps({"questions": QUESTIONS}))
    flags = ["--url", url, "--backend", options.backend, "-c", config, "-o", receipt]
    flags += ["--concurrency", options.concurrency] if options.concurrency else []
    judge = [sys.executable, "-m", "typevet", "judge", rows, *flags]
    seconds = timed(*judge, TYPEVET_CACHE_DIR=str(scratch / "cache"))
    assert json.loads(receipt.read_bytes())["run"]["scored"] == count
    return seconds


def jevassert(options, url, count, scratch):
    pack, output = scratch / "spam", scratch / "out.jsonl"
    pack.mkdir()
    about = {"spec": 0, "id": "spam", "version": "1.0.0", "license": "MIT", "tested": None}
    about |= {"description": "Spam", "state": {"description": "A message", "fields": ["text"]}}
    (pack / "pack.yaml").write_text(json.dumps(about | {"questions": QUESTIONS}))
    cases = (
        {"id": f"r{n}", "state": {"text": text(n)}, "expect": {"is_spam": bool(n % 2)}}
        for n in range(count)
    )
    write_lines(pack / "cases.jsonl", cases)
    record = [options.jevassert, "record", pack, "-o", output, "--base-url", url]
    seconds = timed(*record, TYPESAFE_API_KEY="none")
    assert output.read_text().count('"noul"') >= count
    return seconds


def jev_eval(options, url, count, scratch):
    rows, config, output = (scratch / name for name in ("rows.jsonl", "c.json", "out.jsonl"))
    write_lines(
        rows, ({"state": text(n), "labels": {"is_spam": bool(n % 2)}} for n in range(count))
    )
    config.write_text(json.dumps({"questions": QUESTIONS}))
    run = [options.jev_eval, "run", "--data", rows, "--config", config, "--cache", output]
    seconds = timed(*run, JEV_API_KEY="none", TYPESAFE_AI_BASE_URL=f"{url}/v1")
    assert output.read_text().count('"noul"') >= count
    return seconds


def main(options):
    stub = [sys.executable, Path(__file__).with_name("server_stub.py"), str(options.latency)]
    contenders = {tool.__name__: tool for tool in (library, command, jevassert, jev_eval)}
    with subprocess.Popen(stub, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            for name, _, count in (run.partition("=") for run in options.runs):
                with tempfile.TemporaryDirectory() as scratch:
                    seconds = contenders[name](options, url, int(count), Path(scratch))
                rate = int(count) / seconds
                print(f"{name}: {count} rows in {seconds:.2f} s, {rate:.0f} rows/s", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latency", type=float, help="in milliseconds")
    parser.add_argument("runs", nargs="+", help="library, command, jevassert or jev_eval, =ROWS")
    parser.add_argument("--backend", default="systemone", choices=["systemone", "openai"])
    parser.add_argument("--concurrency", type=int)
    parser.add_argument("--jevassert", help="its program")
    parser.add_argument("--jev-eval", help="its program")
    main(parser.parse_args())
