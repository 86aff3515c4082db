"""Rows worth a person's time: the judge's worst, and those whose gold is likely wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from typevet.metrics.fitting import cross_fitted
from typevet.metrics.scores import Flags, Floats, Ints, probability_of, row_brier, row_loss
from typevet.receipts.report.baseline import FEWEST_ROWS, Baseline
from typevet.receipts.report.curves import Answers
from typevet.receipts.report.texts import MOST_CHARACTERS, TextRow, Texts

MOST_LISTED = 500
_SURE = 0.8
_LEAST_SKILL = 1 / 3
"""The share of guessing's Brier that an opinion must remove before it may doubt the gold."""
_LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Listed:
    record_id: str
    split: str
    text: str
    images: int
    gold: str
    other: str
    """The judge's answer, or the label that looks right."""
    share: float | None
    """The probability of `other`. None where a duplicate carries that label."""


@dataclass(frozen=True)
class Review:
    rows: int
    worst: list[Listed]
    wrong: int
    suspects: list[Listed]
    suspected: int
    can_tell: bool
    """False when the opinions are too weak to tell a wrong label from a hard row."""
    missing: int
    """Judged rows whose state is no longer in the data."""


def review_rows(
    answers: Answers,
    in_data: Ints,
    texts: Texts,
    baseline: Baseline | None,
    names: Sequence[str] | None,
) -> Review:
    """`in_data` is each row's position in the data, or -1. `names` stand for the labels."""
    table, found = answers.table, in_data >= 0

    def listed(at: int, other: int, share: float | None) -> Listed:
        row, labels = texts.rows[in_data[at]], names or table.labels[at]
        about = table.record_ids[at], table.splits[at], _shortened(row), row.images
        return Listed(*about, labels[table.gold[at]], labels[other], share)

    loss = row_loss(answers.probabilities, table.gold, answers.kind, table.sizes)
    wrong = _ranked(loss, found & (answers.chosen != table.gold))
    confidence = probability_of(answers.probabilities, answers.chosen)
    worst = [listed(at, answers.chosen[at], confidence[at]) for at in wrong[:MOST_LISTED]]

    doubts: dict[int, tuple[int, float | None]] = {}
    can_tell = table.sizes is None and len(np.unique(table.units)) >= FEWEST_ROWS
    if can_tell:
        second = None
        if baseline:
            second = np.where(found[:, None], baseline.probabilities[in_data], 1.0)
        pooled = _pooled_opinion(answers, second)
        can_tell = _is_skilled(pooled, table.gold)
        likeliest, share = pooled.argmax(axis=1), pooled.max(axis=1)
        sure = can_tell & found & (likeliest != table.gold) & (share >= _SURE)
        doubts = {at: (likeliest[at], share[at]) for at in _ranked(share, sure).tolist()}
    doubts |= {at: (other, None) for at, other in _conflicts(answers, in_data, texts).items()}
    suspects = [listed(at, *doubts[at]) for at in list(doubts)[:MOST_LISTED]]
    return Review(
        int(found.sum()), worst, len(wrong), suspects, len(doubts), can_tell, int((~found).sum())
    )


def _pooled_opinion(answers: Answers, second: Floats | None) -> Floats:
    """What the label would be if nobody had seen the row's gold.

    A judge that is merely overconfident must not accuse the gold, so its raw answers are
    calibrated by folds first. The baseline errs in other places, and serves as a second opinion.
    """
    table = answers.table
    raw = table.probabilities[:, : len(table.labels[0])]
    opinion = cross_fitted("platt", raw, table.gold, table.units)
    if second is None:
        return opinion
    both = np.maximum(opinion * second, _LEAST_SHARE)
    return cross_fitted("platt", both / both.sum(axis=1, keepdims=True), table.gold, table.units)


def _is_skilled(opinion: Floats, gold: Ints) -> bool:
    guessing = (1 - ((np.bincount(gold) / len(gold)) ** 2).sum()) / 2
    return bool(row_brier(opinion, gold).mean() < (1 - _LEAST_SKILL) * guessing)


def _conflicts(answers: Answers, in_data: Ints, texts: Texts) -> dict[int, int]:
    """Rows that a duplicate contradicts, with the duplicate's gold."""
    table, gold = answers.table, answers.table.gold.tolist()
    copies: dict[tuple[str, str], list[int]] = {}
    for at in np.flatnonzero((in_data >= 0) & (np.bincount(table.units)[table.units] > 1)).tolist():
        key = texts.rows[in_data[at]].twin_digest, table.question_digests[at]
        copies.setdefault(key, []).append(at)
    conflicts = {}
    for rows in copies.values():
        counts = np.bincount([gold[at] for at in rows])
        commonest = np.flatnonzero(counts == counts.max()).tolist()
        for at in rows:
            if rivals := [label for label in commonest if label != gold[at]]:
                conflicts[at] = rivals[0]
    return conflicts


def _ranked(values: Floats, among: Flags) -> Ints:
    rows = np.flatnonzero(among)
    return rows[np.argsort(-values[rows], kind="stable")]


def _shortened(row: TextRow) -> str:
    return row.text if len(row.text) <= MOST_CHARACTERS else f"{row.text[:MOST_CHARACTERS]}…"
