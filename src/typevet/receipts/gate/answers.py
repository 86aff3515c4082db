"""What each side answered on the paired rows, as deployed, and where the two disagree."""

import numpy as np

from typevet.metrics.scores import Floats, predicted, probability_of
from typevet.metrics.totals import Sample
from typevet.receipts.gate.differences import Answers, Paired, mobility_of
from typevet.receipts.gate.pairing import Pairing
from typevet.receipts.gate.result import Flip
from typevet.receipts.measuring import Entry, deployed_probabilities, threshold_of
from typevet.receipts.table import Objects, RowTable, objects

_OUTCOME_ORDER = {"broke": 0, "fixed": 1, "changed": 2}


def paired_answers(pairing: Pairing, base_entry: Entry, new_entry: Entry) -> Paired:
    """Of the compared rows, of which there must be some."""
    rows = pairing.compared
    base = _answers(pairing.base.take(rows), base_entry)
    new = _answers(pairing.new.take(rows), new_entry)
    before, after = base_entry.get("labels", []), new_entry.get("labels", [])
    mobility = 1.0
    if set(before) == set(after):
        order = [*map(after.index, before)] or slice(None)
        # Rows that are fitted or unlabelled cannot be scored, but show how far answers moved.
        answered = ~(pairing.base.failed | pairing.new.failed)
        was = deployed_probabilities(pairing.base, base_entry)[answered]
        now = deployed_probabilities(pairing.new, new_entry)[answered]
        width = max(map(len, pairing.base.labels))
        mobility = mobility_of(was[:, :width], now[:, :width][:, order])
    return Paired(base, new, pairing.units[rows], mobility)


def _answers(table: RowTable, entry: Entry) -> Answers:
    probabilities = deployed_probabilities(table, entry)[:, : max(map(len, table.labels))]
    sample = Sample(probabilities, table.gold, entry["type"], threshold_of(entry), table.sizes)
    return Answers(sample, entry.get("abstain_below", 0.0))


def flipped_rows(pairing: Pairing, base_entry: Entry, new_entry: Entry) -> list[Flip]:
    """Those that broke come first, and the surest of each kind lead."""
    base, new = pairing.base, pairing.new
    (was, was_sure), (now, now_sure) = _choices(base, base_entry), _choices(new, new_entry)
    rows = (was != now) & ~(base.failed | new.failed | base.fitted | new.fitted)
    some = base.take(rows)
    columns = (was[rows], now[rows], was_sure[rows].tolist(), now_sure[rows].tolist())
    flips = [
        Flip(
            record_id,
            "broke" if old == gold else "fixed" if label == gold else "changed",
            gold or None,
            old,
            label,
            *sure,
        )
        for record_id, gold, old, label, *sure in zip(
            some.record_ids, some.gold_texts(), *columns, strict=True
        )
    ]
    return sorted(
        flips, key=lambda f: (_OUTCOME_ORDER[f.outcome], -f.base_probability - f.new_probability)
    )


def _choices(table: RowTable, entry: Entry) -> tuple[Objects, Floats]:
    probabilities = np.nan_to_num(deployed_probabilities(table, entry))
    chosen = predicted(probabilities, entry["type"], threshold_of(entry))
    labels = [own[at] for own, at in zip(table.labels, chosen.tolist(), strict=True)]
    return objects(labels), probability_of(probabilities, chosen)
