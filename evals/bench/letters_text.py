"""Compares wordings of `letters-v1` on train rows: `letters_text.py DATA_FOLDER [VARIANT...]`."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from typevet.prompts.letters import LETTERS_V1
from typevet.runtime.judge import Judge

ROWS = {"sms_spam": 100, "banking77_10": 80, "sst5": 80, "boolq": 60, "pubmedqa": 24}
NOULS = ("sms_spam", "boolq")
SHORT = ("sms_spam", "banking77_10", "sst5")


def values_only(content):
    if isinstance(content, dict):
        content = list(content.values())
    return "\n".join(map(values_only, content)) if isinstance(content, list) else content


PLAIN = replace(
    LETTERS_V1,
    option_block="{question}\nOptions:\n{control}: {label}{description}\n{answer_rule}",
    answer_rule="Answer with the letter.",
    description_lead=" - ",
    noul_options={"true": "yes", "false": "no"},
    write_label=str,
)
SHORT_RULE = {"answer_rule": "Answer:"}
NO_FIRST = {"noul_options": {"false": "no", "true": "yes"}}
SPACED = {"write_label": lambda label: label.replace("_", " ")}
VARIANTS = {
    "plain": ({}, ROWS),
    "short-rule": (SHORT_RULE, (*SHORT, "boolq")),
    "no-heading": ({"option_block": PLAIN.option_block.replace("Options:\n", "")}, SHORT),
    "comma": ({"description_lead": ", "}, NOULS),
    "no-first": (NO_FIRST, NOULS),
    "true-false": ({"noul_options": {"true": "true", "false": "false"}}, NOULS),
    "spaced-labels": (SPACED, ["banking77_10"]),
    "values-only": ({"write_content": values_only}, ["boolq"]),
    "short-no-first": (SHORT_RULE | NO_FIRST, NOULS),
    "short-false-first": (SHORT_RULE | {"noul_options": {"false": "false", "true": "true"}}, NOULS),
    "short-spaced": (SHORT_RULE | SPACED, ["banking77_10"]),
    "released": (vars(LETTERS_V1), ROWS),
}


def measure(folder, text):
    rows = map(json.loads, (folder / "rows.jsonl").read_bytes().splitlines())
    rows = [row for row in rows if row["split"] == "train"][: ROWS[folder.name]]
    with Judge(folder / "typevet.toml") as judge:
        judge.port.format = text
        cases = [judge.case(row["state"]) for row in rows]
        (name, question), *_ = judge.config.questions.items()
        answers = [reply.raise_for_errors().answers[name] for reply in judge.judge_many(cases)]
        prompts = [judge.port.prompts(case)[name][0] for case in cases]
        tokens = np.mean([len(judge.port.backend.tokenizer.encode(prompt)) for prompt in prompts])
    choice = question.type == "choice"
    gold = np.array([question.labels.index(r["gold"]) if choice else int(r["gold"]) for r in rows])
    shares = np.array([answer.distribution for answer in answers])
    brier = ((shares - np.eye(shares.shape[1])[gold]) ** 2).sum(axis=1).mean() / 2
    auroc = f"{roc_auc_score(gold, shares[:, 1]):.3f}" if question.type == "noul" else "    -"
    mass = 1 - np.mean([answer.off_option_mass for answer in answers])
    accuracy = np.mean(shares.argmax(axis=1) == gold)
    return f"accuracy {accuracy:.3f} brier {brier:.3f} auroc {auroc} mass {mass:.3f} {tokens=:.0f}"


if __name__ == "__main__":
    for variant in sys.argv[2:] or VARIANTS:
        changes, sets = VARIANTS[variant]
        for name in sets:
            figures = measure(Path(sys.argv[1]) / name, replace(PLAIN, **changes))
            print(f"{name:13}{variant:18}{figures}", flush=True)
