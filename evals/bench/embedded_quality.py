"""How well the embedded judge answers first-draft questions, one line for each question."""

import argparse
from dataclasses import replace
from pathlib import Path

from typevet.config.reading import load_config
from typevet.workflows.judging import judge_rows

QUESTION_FIRST = Path(__file__).parents[2] / "configs" / "question-first.toml"
SHOWN = ("rows", "errors", "accuracy", "brier", "base_rate_brier", "ece", "kappa", "auroc")


def measure(rows, options):
    beside = rows.with_name("typevet.toml")
    config = load_config(beside if beside.exists() else {})
    if options.question_first:
        config = replace(config, text_parts=load_config(QUESTION_FIRST).text_parts)
    settings = {"orders": options.orders, "precision": options.precision}
    receipt = judge_rows(rows, config, split=options.split, limit=options.limit, **settings)
    for name, metrics in receipt.metrics.items():
        figures = [(key, metrics.get(key)) for key in (*SHOWN, "flip_rate")]
        line = ", ".join(f"{key} {value:.3g}" for key, value in figures if value is not None)
        low, high = metrics["intervals"]["accuracy"]
        print(f"{rows.parent.name} {name}: {line}, accuracy in {low:.3f}-{high:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="rows, with a typevet.toml beside them")
    parser.add_argument("--split")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--orders", type=int)
    parser.add_argument("--precision")
    parser.add_argument("--question-first", action="store_true")
    arguments = parser.parse_args()
    for file in arguments.files:
        measure(file, arguments)
