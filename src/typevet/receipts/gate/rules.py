"""What a team asks of a new receipt: the `[gate]` table and the flags that override it."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from typevet.errors import InputError, suggestion
from typevet.metrics.summary import FIGURES

DEFAULT_MARGINS = {"brier": 0.02, "accuracy": 0.02}
ABSTENTION_METRICS = ("coverage", "answered_accuracy")
METRICS = (*dict.fromkeys(name for kind in FIGURES.values() for name in kind), *ABSTENTION_METRICS)
LOWER_IS_BETTER = frozenset({"brier", "ece", "log_loss", "mae", "rps"})

_FIRST_ABSTENTION = {"coverage": 0.5, "answered_accuracy": 0.02}
"""A new abstain level is meant to cost coverage, but not most of it."""
_UNBOUNDED = ("log_loss", "mae")
_KEYS = ("margins", "floors", "accept_inconclusive")


def abstention_alarms(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, float]:
    """Default margins for a question's two entries. Brier and accuracy cannot see abstention."""
    if before.get("abstain_below"):
        return dict.fromkeys(ABSTENTION_METRICS, DEFAULT_MARGINS["accuracy"])
    return dict(_FIRST_ABSTENTION) if after.get("abstain_below") else {}


@dataclass(frozen=True)
class Limits:
    """Margins or floors by question and metric. The question None means every question."""

    values: Mapping[tuple[str | None, str], float] = field(default_factory=dict)

    def for_question(self, name: str, metrics: Collection[str]) -> dict[str, float]:
        """A limit for every question skips the metrics that this one does not have."""
        return {
            metric: value
            for wanted in (None, name)
            for (question, metric), value in self.values.items()
            if question == wanted and metric in metrics
        }

    def overridden_by(self, other: "Limits") -> "Limits":
        kept = {
            key: value for key, value in self.values.items() if (None, key[1]) not in other.values
        }
        return Limits(kept | dict(other.values))

    def require_used(self, word: str, metrics: Mapping[str, Collection[str]]) -> None:
        """A limit that gates nothing is a slip, and would otherwise pass in silence."""
        for question, metric in self.values:
            if question is not None and question not in metrics:
                raise InputError(
                    f"A {word} names the unknown question {question!r}. "
                    f"{suggestion(question, metrics)}"
                )
            if not any(metric in metrics[name] for name in ([question] if question else metrics)):
                owner = f"{question!r} has no" if question else "no question has"
                raise InputError(f"A {word} is set for {metric}, but {owner} {metric}.")


@dataclass(frozen=True)
class Rules:
    margins: Limits = field(default_factory=Limits)
    floors: Limits = field(default_factory=Limits)
    accept_inconclusive: bool = False

    def require_used(self, metrics: Mapping[str, Collection[str]]) -> None:
        self.margins.require_used("margin", metrics)
        self.floors.require_used("floor", metrics)

    def questions(self) -> list[str]:
        """Those that a limit names."""
        return [name for name, _ in (*self.margins.values, *self.floors.values) if name]


def read_rules(*tables: Mapping[str, Any]) -> Rules:
    """From tables shaped like `[gate]`. A later one wins, and None means not set."""
    rules = Rules()
    for table in tables:
        for key in table.keys() - _KEYS:
            raise InputError(f"gate: unknown key {key!r}. {suggestion(key, _KEYS)}")
        accept = table.get("accept_inconclusive")
        if not isinstance(accept, bool | None):
            raise InputError("gate: accept_inconclusive must be true or false.")
        rules = Rules(
            rules.margins.overridden_by(_read_limits("margin", table.get("margins"))),
            rules.floors.overridden_by(_read_limits("floor", table.get("floors"))),
            rules.accept_inconclusive if accept is None else accept,
        )
    return rules


def _read_limits(word: str, table: Any) -> Limits:
    if not isinstance(table, Mapping | None):
        raise InputError(f"gate: {word}s must be a table, such as {{ brier = 0.05 }}.")
    values = {}
    for key, value in _flattened(table or {}):
        question, _, name = key.rpartition(".")
        metric = name.strip().lower().replace("-", "_")
        if metric not in METRICS:
            raise InputError(f"Unknown metric {name!r} in a {word}. {suggestion(metric, METRICS)}")
        most = math.inf if metric in _UNBOUNDED else 1
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not math.isfinite(value)
        ):
            raise InputError(f"The {word} for {key} must be a number, such as 0.05.")
        if not 0 <= value <= most:
            span = "from 0 to 1 (write 5% as 0.05)" if most == 1 else "0 or more"
            raise InputError(f"The {word} for {key} must be {span}, not {value:g}.")
        values[question or None, metric] = float(value)
    return Limits(values)


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `is_spam.brier = 0.01` as a table inside a table."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
