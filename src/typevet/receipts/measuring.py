"""From stored rows to a receipt's figures. Writing and verifying both come through here."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from typevet.metrics.paired import mean_interval
from typevet.metrics.scores import Flags, Floats, row_loss
from typevet.metrics.summary import summarise
from typevet.questions.answers import DEFAULT_THRESHOLD
from typevet.receipts.table import ARMS, UNLABELLED, RowTable

type Entry = Mapping[str, Any]
"""One question of a receipt's header: its wording, calibrator and threshold."""

IMPROVED, NO_PROVEN_GAIN = "improved", "no_proven_gain"
FITTED_ALIKE = "seed_fitted_alike"
TUNED_KEYS = ("calibrator", "threshold", "abstain_below")


def threshold_of(entry: Entry) -> float:
    return float(entry.get("threshold", DEFAULT_THRESHOLD))


def deployed_probabilities(table: RowTable, entry: Entry) -> Floats:
    """With the calibrator applied. Failed rows stay NaN."""
    if "calibrator" not in entry:
        return table.probabilities
    from typevet.metrics.calibrators import Calibrator

    deployed, answered = table.probabilities.copy(), ~table.failed
    deployed[answered] = Calibrator(**entry["calibrator"]).apply(deployed[answered])
    return deployed


def measure(table: RowTable, entry: Entry) -> dict[str, Any]:
    """The metrics block. `rows`, `errors`, `unlabelled` and `fitted` add up to all rows."""
    deployed, counted = deployed_probabilities(table, entry), table.counted
    block = _headline(table, entry, deployed) | _readout(table)
    if "calibrator" in entry or "threshold" in entry:
        block["raw"] = _summary(table, {"type": entry["type"]}, table.probabilities, counted)
    if block["fitted"]:
        seen = table.fitted & ~table.failed & (table.gold != UNLABELLED)
        block["on_fitted_rows"] = _summary(table, entry, deployed, seen)
    if table.slices:
        block["slices"] = {
            column: {
                value: _summary(table, entry, deployed, counted & (values == value))
                for value in sorted(set(values[counted]))
            }
            for column, values in table.slices.items()
        }
    return block


def _headline(table: RowTable, entry: Entry, deployed: Floats) -> dict[str, Any]:
    failed, labelled = table.failed, table.gold != UNLABELLED
    counts: dict[str, Any] = {
        "rows": 0,
        "errors": int(failed.sum()),
        "unlabelled": int((~failed & ~labelled).sum()),
        "fitted": int((~failed & labelled & table.fitted).sum()),
    }
    if counts["errors"]:
        counts["error_codes"] = dict(sorted(Counter(table.errors[failed]).items()))
    return counts | _summary(table, entry, deployed, table.counted)


def _summary(table: RowTable, entry: Entry, probabilities: Floats, rows: Flags) -> dict[str, Any]:
    sizes = table.sizes
    if sizes is not None:
        sizes = sizes[rows]
        if len(set(table.labels[rows])) == 1:
            probabilities, sizes = probabilities[:, : sizes[0]], None
    return summarise(
        probabilities[rows],
        table.gold[rows],
        kind=entry["type"],
        threshold=threshold_of(entry),
        units=table.units[rows],
        sizes=sizes,
        abstain_below=entry.get("abstain_below"),
    )


def _readout(table: RowTable) -> dict[str, Any]:
    """How cleanly the model answered, over every answered row."""
    found: dict[str, Any] = {}
    if len(mass := table.off_option_mass[~np.isnan(table.off_option_mass)]):
        found["off_option_mass"] = {"mean": float(mass.mean()), "max": float(mass.max())}
    if len(flips := table.flipped[~np.isnan(table.flipped)]):
        found["flip_rate"] = float(flips.mean())
    if bounded := sum(map(bool, table.bounded)):
        found["bounded_rows"] = bounded
    return found


def measure_evolution(table: RowTable, entries: Mapping[str, Entry]) -> dict[str, Any]:
    """`held_out`, `gain` and `verdict`, from both wordings' answers as deployed.

    The winner must beat the seed as it runs today, or deploying it could do harm. It must also
    beat `seed_fitted_alike`, if there is one, or a fresh calibrator could pass for better wording.
    """
    arms = {arm: table.arm(arm) for arm in ARMS}
    deployed = {arm: deployed_probabilities(arms[arm], entries[arm]) for arm in ARMS}
    paired = arms["seed"].counted & arms["evolved"].counted
    units = table.units[paired]
    gain: dict[str, Any] = {"reward": None, "interval": None}
    if paired.any():
        seed, evolved = (
            row_loss(deployed[arm][paired], table.gold[paired], entries[arm]["type"])
            for arm in ARMS
        )
        mean, low, high = map(float, mean_interval(seed - evolved, units))
        gain = {"reward": mean, "interval": [low, high] if np.isfinite([low, high]).all() else None}
    whole = not any(arm.failed.any() for arm in arms.values())
    proven = whole and gain["interval"] is not None and gain["interval"][0] > 0
    if proven and FITTED_ALIKE in entries:
        alike = measure_evolution(
            table, {"seed": entries[FITTED_ALIKE], "evolved": entries["evolved"]}
        )
        if alike["verdict"] != IMPROVED:
            gain, proven = alike["gain"] | {"against": FITTED_ALIKE}, False
    return {
        "held_out": {arm: _headline(arms[arm], entries[arm], deployed[arm]) for arm in ARMS},
        "gain": gain,
        "verdict": IMPROVED if proven else NO_PROVEN_GAIN,
    }


def measure_views(table: RowTable, kind: str, calibrators: Mapping[str, Entry]) -> dict[str, Any]:
    """An evolution's `views`: both wordings raw, and both under their own calibrator."""
    raw = {arm: {"type": kind} for arm in ARMS}
    calibrated = {arm: {"type": kind, "calibrator": calibrators[arm]} for arm in ARMS}
    return {
        "raw": measure_evolution(table, raw),
        "calibrated": measure_evolution(table, calibrated) | {"calibrators": dict(calibrators)},
    }
