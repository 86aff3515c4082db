"""Small seeded rows, configs and receipts, shared by the tests of judging and receipts."""

import json
import random
from importlib.resources import files
from pathlib import Path

import tomlkit

from typevet.errors import RowError
from typevet.receipts.evolution import evolution_receipt
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

SCHEMA = json.loads((files("typevet.receipts") / "receipt.schema.json").read_text())
SPAM = {"type": "noul", "instructions": "Is it spam?", "criteria": {"true": "Ads.", "false": "No."}}
TEAM = {"type": "choice", "instructions": "Which team?", "criteria": dict.fromkeys("abc", "")}
MOOD = {"type": "score", "instructions": "How happy?", "criteria": ["sad", "calm", "glad"]}
CONFIG = {"questions": {"spam": SPAM}}


def recorded_rows(count=60, seed=0, stated=lambda truth: truth):
    """Gold follows a hidden probability, which the judge reports through `stated`."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        truth = draw.betavariate(0.6, 0.6)
        row = {"id": f"r{number}", "text": f"private message {number}"}
        row |= {"label": int(draw.random() < truth), "probability": stated(truth)}
        rows.append(row | {"lang": draw.choice(["en", "de"])})
    return rows


def recorded_receipt(rows=None, config=CONFIG, **options):
    return judge_rows(rows or recorded_rows(), config, backend="recorded", **options)


def write_rows(rows, path="rows.jsonl"):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def write_config(config=CONFIG, path="typevet.toml"):
    Path(path).write_text(tomlkit.dumps(config))
    return Path(path)


def seeded_reply(prompt):
    """The same for the same prompt. A row that says "broken" fails."""
    if "broken" in prompt.text:
        return RowError("server_error", f"The server choked on {prompt.state}")
    draw = random.Random(prompt.text)
    weights = [draw.random() + 0.01 for _ in prompt.controls]
    return [0.9 * weight / sum(weights) for weight in weights]


def fake_receipt(rows, config=CONFIG, reply=seeded_reply, settings=None, **options):
    with Judge(config, port=FakeScoringPort(reply), **settings or {}) as judge:
        return judge_rows(rows, judge=judge, **options)


def eventful_receipt():
    """Every optional field: errors, groups, duplicates, own questions, a calibrator, slices."""
    tuned = {"calibrator": {"method": "temperature", "temperature": 2.0}, "threshold": 0.4}
    questions = {"spam": SPAM | tuned, "team": TEAM | {"abstain_below": 0.4}, "mood": MOOD}
    rows = [
        {"text": f"note {n}", "gold": {"spam": n % 2, "team": "abc"[n % 3], "mood": n % 3}}
        for n in range(12)
    ]
    rows += [rows[0] | {"text": "NOTE  0"}, rows[1] | {"text": "broken"}, {"text": "no gold"}]
    rows[2]["group"] = rows[3]["group"] = "g"
    wider = TEAM | {"criteria": dict.fromkeys("wxyz", "")}
    rows += [
        {"text": "own 1", "gold": "a", "question": TEAM},
        {"text": "own 2", "gold": "z", "question": wider},
        {"text": "own broken", "gold": "b", "question": TEAM},
    ]
    rows = [row | {"lang": "en" if n % 2 else "de"} for n, row in enumerate(rows)]
    return fake_receipt(rows, {"questions": questions}, settings={"orders": 2}, slices=["lang"])


def evolved_receipt(stated=lambda truth: 0.5):
    """The seed answers through `stated`, and the evolved wording tells the truth."""
    wording = SPAM | {"instructions": "Is it an advert?"}
    seed = recorded_receipt(recorded_rows(stated=stated))
    evolved = recorded_receipt(recorded_rows()[::-1], {"questions": {"spam": wording}})
    details = {
        "components": ["instructions"],
        "seed_parts": seed.questions["spam"]["parts"],
        "evolved_parts": evolved.questions["spam"]["parts"],
        "part_table": {"criteria_true": "true", "criteria_false": "false"},
        "judged_rows": 120,
    }
    return evolution_receipt(seed, evolved, details)
