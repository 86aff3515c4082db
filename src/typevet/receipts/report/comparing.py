"""Two sets of answers to the same rows, and whether one is provably the better."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from typevet.metrics.paired import mean_interval
from typevet.metrics.scores import Floats, Ints, row_loss
from typevet.metrics.summary import summarise
from typevet.receipts.findings import Block, Finding
from typevet.receipts.measuring import threshold_of
from typevet.receipts.report.baseline import FEWEST_ROWS, Baseline
from typevet.receipts.report.curves import Answers


@dataclass(frozen=True)
class Gap:
    """A paired difference in loss with its 95% interval. Below zero is better."""

    value: float
    low: float
    high: float
    rows: int

    @property
    def tone(self) -> str:
        return "good" if self.high < 0 else "bad" if self.low > 0 else "unsure"

    def __str__(self) -> str:
        return f"{self.value:+z.3f} ({self.low:+z.3f} to {self.high:+z.3f})"


def loss_name(kind: str) -> str:
    return "RPS" if kind == "score" else "Brier"


def _gap(differences: Floats, units: Ints, rivals: int = 1) -> Gap | None:
    if len(np.unique(units)) < 2:
        return None
    return Gap(*mean_interval(differences, units, 1 - 0.05 / rivals), len(units))


def gap_between(ours: Answers, theirs: Answers, rivals: int) -> Gap | None:
    """Over the rows that have the same id, state and gold in both.

    `rivals` comparisons share the 5%, so that trying many does not produce a winner.
    """
    if ours.kind != theirs.kind:
        return None

    def positions(answers: Answers) -> dict[Any, int]:
        table = answers.table
        keys = zip(table.record_ids, table.state_digests, table.gold_texts(), strict=True)
        return {key: at for at, key in enumerate(keys)}

    here, there = positions(ours), positions(theirs)
    pairs = np.array([(at, there[key]) for key, at in here.items() if key in there], np.int64)
    if not len(pairs):
        return None
    one, other = (
        row_loss(side.probabilities, side.table.gold, side.kind, side.table.sizes)[at]
        for side, at in zip((ours, theirs), pairs.T, strict=True)
    )
    return _gap(one - other, ours.table.units[pairs[:, 0]], rivals)


def ranking_finding(gaps: Mapping[str, Gap | None], first: str, kind: str) -> Finding:
    """From each other receipt's gap to the first."""
    known = {title: gap for title, gap in gaps.items() if gap}
    if not known:
        return Finding("unsure", "These receipts share no rows.", "Their figures do not compare.")
    title, gap = min(known.items(), key=lambda item: (item[1].tone != "good", item[1].value))
    evidence = f"its {loss_name(kind)} differs by {gap} on {gap.rows:,} shared rows."
    if gap.tone == "good":
        return Finding("good", f"{title} beats {first}.", evidence.replace("its", "Its", 1))
    evidence = f"The {'nearest' if gap.value > 0 else 'best'} is {title}: {evidence}"
    if all(other and other.tone == "bad" for other in gaps.values()):
        return Finding("good", f"{first} is the best.", evidence)
    return Finding("unsure", f"None is shown to beat {first}.", evidence)


@dataclass(frozen=True)
class Duel:
    """The judge against the baseline, on rows that neither was fitted on."""

    judge: Block
    baseline: Block
    finding: Finding
    train_rows: int
    features: str


def duel_with(baseline: Baseline, answers: Answers, in_data: Ints) -> Duel | None:
    """`in_data` is each answered row's position in the data, or -1."""
    rows, kind = (in_data >= 0) & baseline.fresh[in_data], answers.kind
    gold, units = answers.table.gold[rows], answers.table.units[rows]
    if len(np.unique(units)) < FEWEST_ROWS:
        return None
    judged, counted = answers.probabilities[rows], baseline.probabilities[in_data[rows]]
    gap = _gap(row_loss(judged, gold, kind) - row_loss(counted, gold, kind), units)
    assert gap is not None
    ours = summarise(judged, gold, kind=kind, units=units, threshold=threshold_of(answers.entry))
    theirs = summarise(counted, gold, kind=kind, units=units)
    loss = loss_name(kind)
    evidence = (
        f"On {len(gold):,} rows outside train, {loss} is {ours[loss.lower()]:.3f} for the judge "
        f"and {theirs[loss.lower()]:.3f} for TF-IDF."
    )
    learnt = theirs["intervals"].get("brier_gain", [0])[0] > 0
    if gap.tone == "good":
        finding = Finding("good", "The judge beats a word-counting baseline.", evidence)
    elif gap.tone == "bad":
        advice = (
            "You may not need a language model here."
            if learnt
            else "The baseline is itself no better than guessing."
        )
        finding = Finding("bad", "A word-counting baseline does better.", f"{evidence} {advice}")
    else:
        finding = Finding(
            "unsure", "The judge is not shown to beat a word-counting baseline.", evidence
        )
    return Duel(ours, theirs, finding, baseline.train_rows, baseline.features)
