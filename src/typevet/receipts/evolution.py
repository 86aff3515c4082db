"""The receipt of an evolution: both wordings' answers on the held-out rows, and the verdict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from typevet.errors import InputError
from typevet.receipts.measuring import FITTED_ALIKE, IMPROVED, measure_evolution, measure_views
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.table import RowTable


def evolution_receipt(
    seed: Receipt,
    evolved: Receipt,
    details: Mapping[str, Any],
    fitted_alike: Receipt | None = None,
    calibrators: Mapping[str, Mapping[str, Any]] | None = None,
) -> Receipt:
    """From two one-question receipts of the same rows. `details` become top-level keys.

    The question, `metrics` and `probabilities` are those of the wording that the verdict keeps,
    so the receipt stands in a diff like any other. `calibrators`, one for each arm, add `views`.
    """
    name = next(iter(seed.tables))
    if (
        len(seed.tables) > 1
        or seed.digests["data"] != evolved.digests["data"]
        or not seed.has_judge_of(evolved)
        or seed.questions[name].get("labels", ()) != evolved.questions[name].get("labels")
    ):
        raise InputError("Both receipts must be of one question, with the same rows and judge.")
    receipts = {"seed": seed, "evolved": evolved}
    wordings = {arm: receipt.questions[name] for arm, receipt in receipts.items()}
    if fitted_alike and fitted_alike.questions[name] != wordings["seed"]:
        wordings[FITTED_ALIKE] = fitted_alike.questions[name]
    tables = {
        "seed": seed.tables[name],
        "evolved": _aligned(evolved.tables[name], seed.tables[name]),
    }

    def with_both(table: RowTable) -> RowTable:
        return replace(
            table,
            fitted=tables["seed"].fitted | tables["evolved"].fitted,
            arm_probabilities={arm: own.probabilities for arm, own in tables.items()},
            arm_errors={arm: own.errors for arm, own in tables.items()},
        )

    both = with_both(tables["seed"]).by_id()
    outcome = measure_evolution(both, wordings)
    if calibrators:
        details = {**details, "views": measure_views(both, wordings["seed"]["type"], calibrators)}
    kept = "evolved" if outcome["verdict"] == IMPROVED else "seed"
    header = receipts[kept].header | outcome | dict(details) | outcome
    header |= {"kind": EVOLUTION, "wordings": wordings}
    receipt = Receipt.sealed(header, {name: with_both(tables[kept])})
    receipt.messages = seed.messages | evolved.messages
    return receipt


def _aligned(table: RowTable, like: RowTable) -> RowTable:
    position = {record_id: at for at, record_id in enumerate(table.record_ids)}
    return table.take(np.array([position[record_id] for record_id in like.record_ids]))
