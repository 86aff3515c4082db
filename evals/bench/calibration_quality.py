"""What calibration does on real rows, and how many planted wrong labels the report finds.

DATA holds `recorded/*.json`, and a folder with `rows.jsonl` and `typevet.toml` for each set.
"""

import argparse
import json
import random
import re
from pathlib import Path

import numpy as np

from typevet.config.reading import load_config
from typevet.receipts.report.page import report_html
from typevet.workflows.calibrating import calibrate_rows
from typevet.workflows.judging import judge_rows

SCAM = {"questions": {"scam": {"type": "noul", "instructions": "Is it a scam?"}}}
PLANTED_SHARE = 0.03


def show(title, calibration):
    (result,) = calibration.questions.values()
    before, after = result.check.before, result.check.after
    moves = (f"{before[name]:.3f} → {after[name]:.3f}" for name in ("ece", "brier", "accuracy"))
    print(f"| {title} | {result.method} | {' | '.join(moves)} | {after['ece_noise_floor']:.3f} |")


def recorded_series(path, arm, draws):
    """Folds follow the rows' ids, so other ids show how much the figure owes to one draw."""
    pairs = json.loads(path.read_text())["pairs"]

    def calibrated(suffix):
        rows = [
            {"id": pair["record_id"] + suffix, "gold": pair["label"], "probability": pair[arm]}
            for pair in pairs
        ]
        return calibrate_rows(rows, SCAM, backend="recorded", cross_fit=True)

    show(f"{path.stem} {arm}", calibrated(""))
    if draws:
        blocks = [calibrated(f"-{draw}")["scam"].check.after for draw in range(draws)]
        for name in ("ece", "brier"):
            spread = np.quantile([block[name] for block in blocks], [0, 0.5, 1]).round(3)
            print(f"  {name} over {draws} other draws (least, median, most): {spread}")


def planted_labels(folder, draws=5):
    config = load_config(folder / "typevet.toml")
    rows = [json.loads(line) for line in (folder / "rows.jsonl").read_bytes().splitlines()]
    labels = sorted({row["gold"] for row in rows})
    planted = flagged = found = 0
    for draw in map(random.Random, range(draws)):
        chosen = {row["record_id"] for row in draw.sample(rows, round(len(rows) * PLANTED_SHARE))}
        noisy = [
            row | {"gold": draw.choice([label for label in labels if label != row["gold"]])}
            if row["record_id"] in chosen
            else row
            for row in rows
        ]
        page = report_html(judge_rows(noisy, config), noisy, config)
        ids = set(re.findall(r'"id"><bdi>(.*?)<', page.split("<h2>Likely wrong labels")[1]))
        planted, flagged, found = (
            planted + len(chosen),
            flagged + len(ids),
            found + len(ids & chosen),
        )
    print(f"{folder.name}: {planted} planted, {flagged} listed, {found} of them planted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="Judged with the embedded model.")
    parser.add_argument("--draws", type=int, default=0, help="Other fold draws to try.")
    parser.add_argument("--planted", action="store_true", help="Plant wrong labels in the sets.")
    given = parser.parse_args()
    print("| Rows | Chosen | ECE | Brier | Accuracy | ECE floor |")
    for path in sorted(given.data.glob("recorded/*.json")):
        for arm in ("seed", "evolved"):
            recorded_series(path, arm, given.draws)
    for name in given.sets:
        show(name, calibrate_rows(given.data / name / "rows.jsonl"))
    for name in given.sets if given.planted else ():
        planted_labels(given.data / name)
