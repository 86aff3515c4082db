"""Rows/s of the transformers backend beside a plain loop and anyjev, with loading left out."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from typevet import Judge, Noul
from typevet.backends.hub import find_checkpoint

QUESTION_FIRST = Path(__file__).parents[2] / "configs/question-first.toml"
WARM_UP = "A row that loads the model."
MORE_QUESTIONS = {
    "trial": {"type": "noul", "instructions": "Does the abstract describe a randomised trial?"},
    "subjects": {
        "type": "choice",
        "instructions": "Who or what was studied?",
        "criteria": {"adults": "", "children": "", "animals": "", "cells": ""},
    },
    "strength": {
        "type": "score",
        "instructions": "How strong is the evidence?",
        "criteria": ["weak", "moderate", "strong"],
    },
}


def peer_row(judge, state):
    prompts = [
        {
            "turns": [{"role": turn.role, "content": turn.text} for turn in prompt.messages],
            "controls": prompt.controls,
        }
        for (prompt,) in judge.port.prompts(judge.case(state)).values()
    ]
    return {"state": state, "prompts": prompts}


def peer_job(judge, states, model):
    questions = [
        {
            "text": question.instructions,
            "noul": question.type == "noul",
            "options": [
                f"{label}: {text}" if text else label
                for label, text in zip(question.labels, question.descriptions, strict=True)
            ],
        }
        for question in judge.config.questions.values()
    ]
    return {
        "folder": str(find_checkpoint(model).fetch()),
        "questions": questions,
        "warm_up": peer_row(judge, WARM_UP),
        "rows": [peer_row(judge, state) for state in states],
    }


def report_quality(rows, responses, name):
    pairs = [(row["gold"], r.answers.get(name)) for row, r in zip(rows, responses, strict=True)]
    judged = [(gold, a.probabilities) for gold, a in pairs if a]
    print(f"  {len(rows) - len(judged)} rows without an answer")
    if judged:
        right = sum(max(p, key=p.get) == gold for gold, p in judged)
        brier = sum((p[label] - (label == gold)) ** 2 / 2 for gold, p in judged for label in p)
        print(f"  accuracy {right / len(judged):.3f}, Brier {brier / len(judged):.3f}", flush=True)


def compare(options, job):
    variables = dict(os.environ)  # as they were before the backend chose its own
    config = tomllib.loads((options.folder / "typevet.toml").read_text())
    if options.four_questions:
        config["questions"] |= MORE_QUESTIONS
    if options.question_first:
        config["text_parts"] = tomllib.loads(QUESTION_FIRST.read_text())["text_parts"]
    rows = map(json.loads, (options.folder / "rows.jsonl").read_bytes().splitlines())
    rows = [row for row in rows if row["split"] == "held_out"][: options.limit]
    states = [row["state"] for row in rows]
    settings = {"model": options.model, "format": options.format, "device": "cpu", "cache": False}
    with Judge(config, backend="transformers", **settings) as judge:
        # Another question, so that the timed rows find little more than the system turn in store.
        judge.judge_many([judge.case(WARM_UP, questions={"warm": Noul(instructions="Is it?")})])
        backend, usage = judge.port.backend, judge.port.usage
        before, start = (backend.computed_tokens, usage.input_tokens), time.perf_counter()
        responses = judge.judge_many(states)
        ours = time.perf_counter() - start
        share = (backend.computed_tokens - before[0]) / (usage.input_tokens - before[1])
        print(f"typevet: {len(rows) / ours:.2f} rows/s, {share:.0%} of the tokens computed")
        report_quality(rows, responses, next(iter(config["questions"])))
        job.write_text(json.dumps(peer_job(judge, states, options.model)))
        answers = [r.answers.get(name) for r in responses for name in config["questions"]]
        shown = [
            answer and [answer.distribution[at] for at in natural(answer.question)]
            for answer in answers
            for natural in [judge.port.format.natural_order]
        ]
    for peer in options.peers:
        name, size = peer.split(":")
        python = options.anyjev if name == "anyjev" else sys.executable
        command = [python, Path(__file__).with_name("transformers_peers.py"), job, name, size]
        theirs = json.loads(subprocess.check_output(command, env=variables))
        line = (
            f"{peer}: {len(rows) / theirs['seconds']:.2f} rows/s, {theirs['seconds'] / ours:.2f}x"
        )
        if theirs["probabilities"]:
            pairs = [p for p in zip(shown, theirs["probabilities"], strict=True) if p[0]]
            gap = max(abs(a - b) for pair in pairs for a, b in zip(*pair, strict=True))
            line += f", largest difference {gap:.1e} over {len(pairs)} of {len(shown)} answers"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds rows.jsonl and typevet.toml, with a Choice"
    )
    parser.add_argument("peers", nargs="*", help="with a batch size: plain:8, anyjev:8")
    parser.add_argument("--anyjev", help="an interpreter that has anyjev[hf]")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--format", choices=["controls-v1", "letters-v1"], default="controls-v1")
    parser.add_argument("--four-questions", action="store_true", help="for pubmedqa")
    parser.add_argument("--question-first", action="store_true")
    parser.add_argument("--limit", type=int, default=8)
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch) / "job.json")
