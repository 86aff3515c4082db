"""The reward of one answer, for callers that drive a search of their own."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from typevet.errors import InputError
from typevet.metrics.scores import row_loss
from typevet.questions.types import Choice


class ChoiceScorer:
    """1 − ½ Σ (p − 1[label is gold])², from `{"probabilities": {label: p}}` and a gold label."""

    def __init__(self, labels: Choice | Iterable[str]) -> None:
        self.labels = labels.labels if isinstance(labels, Choice) else tuple(labels)

    def score(self, answer: Mapping[str, Any], gold: str) -> float:
        shares = answer.get("probabilities")
        if not isinstance(shares, Mapping) or set(shares) != set(self.labels):
            raise InputError(f"An answer needs a probability for just {', '.join(self.labels)}.")
        if gold not in self.labels:
            raise InputError(f"Gold must be one of {', '.join(self.labels)}.")
        row = np.array([[shares[label] for label in self.labels]], dtype=float)
        if not ((row >= 0).all() and abs(row.sum() - 1) < 1e-3):
            raise InputError("An answer's probabilities must lie from 0 to 1 and add up to 1.")
        return 1 - float(row_loss(row, np.array([self.labels.index(gold)]), "choice")[0])


class BrierScorer:
    """1 − (p − gold)², from `{"probability": p}` and a gold of "1" or "0"."""

    def score(self, answer: Mapping[str, Any], gold: str) -> float:
        p = answer.get("probability")
        if not isinstance(p, int | float):
            raise InputError("An answer needs a probability.")
        return ChoiceScorer("01").score({"probabilities": {"0": 1 - p, "1": p}}, str(gold))
