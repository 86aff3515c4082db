"""One question of one receipt, with everything that the page says about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from markupsafe import Markup

from typevet.metrics.scores import Ints
from typevet.receipts.findings import Block, Finding, findings
from typevet.receipts.gate.words import counted
from typevet.receipts.measuring import IMPROVED
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.report.baseline import Baseline
from typevet.receipts.report.comparing import Duel, duel_with
from typevet.receipts.report.confusion import Confusion, confusion_of
from typevet.receipts.report.curves import (
    Answers,
    Reliability,
    RiskCurve,
    reliability_curve,
    risk_curve,
)
from typevet.receipts.report.lineage import Lineage, evolution_finding, lineage_of
from typevet.receipts.report.plots import Plotter
from typevet.receipts.report.review import Review, review_rows
from typevet.receipts.report.texts import Texts
from typevet.receipts.table import ARMS, UNLABELLED

_LONGEST_LEVEL_NAME = 28


@dataclass(frozen=True)
class Data:
    texts: Texts
    baseline: Callable[[str], Baseline | None]
    """By question name."""


class Section:
    def __init__(
        self, title: str, receipt: Receipt, name: str, plotter: Plotter, data: Data | None
    ) -> None:
        self.title, self.receipt, self.name = title, receipt, name
        self.table, self.entry = receipt.tables[name], receipt.questions[name]
        self.block: Block = receipt.metrics[name]
        self.answers = Answers.counted(self.table, self.entry)
        self.evolved = receipt.kind == EVOLUTION
        self._plotter, self._data = plotter, data

    @cached_property
    def findings(self) -> list[Finding]:
        """The first is the verdict."""
        found = []
        if errors := self.block["errors"]:
            codes = ", ".join(f"{n:,} {code}" for code, n in self.block["error_codes"].items())
            evidence = f"Reasons: {codes}. Every figure here leaves them out."
            found.append(Finding("bad", f"{counted(errors, 'row')} could not be judged.", evidence))
        if self.evolved:
            found.append(evolution_finding(self.receipt))
        if not self.block["rows"]:
            evidence = "They need answered rows with gold that the config was not fitted on."
            found.append(Finding("unsure", "There are no figures.", evidence))
        calibratable = "calibrator" not in self.entry and not self.entry.get("per_row")
        found += findings(self.block, calibratable=calibratable)
        return [*found, self.duel.finding] if self.duel else found

    def remarks(self) -> Iterator[str]:
        block = self.block
        if block["fitted"]:
            yield f"{counted(block['fitted'], 'row')} left out, as the config was fitted on them."
        if block["unlabelled"]:
            yield f"{counted(block['unlabelled'], 'row')} left out for want of gold."
        if block["units"] < block["rows"]:
            yield f"Duplicates and groups count once in intervals: {block['units']:,} units."
        if (looks := self.receipt.header.get("held_out_looks", 1)) not in (0, 1):
            yield f"These held-out rows have tested {looks} wordings, so a lucky gain is likelier."
        if block.get("flip_rate"):
            yield f"The option order changed the answer on {block['flip_rate']:.1%} of rows."

    @cached_property
    def labels(self) -> list[str] | None:
        """As a reader knows them. None when each row has its own."""
        if self.entry.get("per_row"):
            return None
        labels: list[str] = self.entry["labels"]
        if self.entry["type"] != "score":
            return labels
        wording = self.receipt["wordings"]["seed"] if self.evolved else self.entry
        names = [wording["parts"].get(f"level_{label}") for label in labels]
        if all(isinstance(name, str) and len(name) <= _LONGEST_LEVEL_NAME for name in names):
            return [f"{label} {name}" for label, name in zip(labels, names, strict=True)]
        return labels

    @cached_property
    def other(self) -> tuple[str, Answers] | None:
        """What the plots draw in grey, and its name."""
        if self.evolved:
            arm = "seed" if self.receipt["verdict"] == IMPROVED else "evolved"
            answers = Answers.counted(self.table.arm(arm), self.receipt["wordings"][arm])
            differs = answers.entry != self.entry and len(answers.table)
            return (f"{arm} wording", answers) if differs else None
        if "calibrator" in self.entry:
            return "before calibration", Answers(self.answers.table, {"type": self.answers.kind})
        return None

    @cached_property
    def reliability(self) -> Reliability:
        return reliability_curve(self.answers)

    @cached_property
    def risk(self) -> RiskCurve:
        return risk_curve(self.answers)

    @cached_property
    def abstains_at(self) -> int | None:
        level = self.entry.get("abstain_below")
        return None if level is None else self.risk.at_level(level)

    @cached_property
    def confusion(self) -> Confusion | None:
        return confusion_of(self.answers, self.labels)

    @cached_property
    def lineage(self) -> Lineage | None:
        return lineage_of(self.receipt) if self.evolved else None

    @property
    def held_out(self) -> dict[str, Block]:
        """Both wordings of an evolution, raw and calibrated where the receipt has both."""
        views = self.receipt.header.get("views") or {"": self.receipt.header}
        return {
            ", ".join(filter(None, (arm.capitalize(), view))): outcome["held_out"][arm]
            for view, outcome in views.items()
            for arm in ARMS
        }

    def reliability_plot(self) -> Markup:
        other = self.other and reliability_curve(self.other[1])
        return self._plotter.reliability(self.reliability, other, self.answers.kind)

    def risk_plot(self) -> Markup:
        other = self.other and risk_curve(self.other[1])
        return self._plotter.risk(self.risk, other, self.abstains_at)

    def search_plot(self) -> Markup:
        assert self.lineage is not None
        return self._plotter.search(self.lineage)

    @cached_property
    def duel(self) -> Duel | None:
        if self._baseline is None or not self.block["rows"]:
            return None
        return duel_with(self._baseline, self.answers, self._in_data(self.answers))

    @cached_property
    def review(self) -> Review | None:
        """Rows that the config was fitted on are included, since their gold can be wrong too."""
        labelled = ~self.table.failed & (self.table.gold != UNLABELLED)
        if self._data is None or not labelled.any():
            return None
        answers = Answers(self.table.take(labelled), self.entry)
        in_data = self._in_data(answers)
        return review_rows(answers, in_data, self._data.texts, self._baseline, self.labels)

    @property
    def wording(self) -> dict[str, Any]:
        return dict(self.entry.get("parts", {}) | self.entry["templates"])

    @cached_property
    def _baseline(self) -> Baseline | None:
        if self._data is None or self.entry.get("per_row"):
            return None
        same_labels = list(self._data.texts.questions[self.name].labels) == self.entry["labels"]
        return self._data.baseline(self.name) if same_labels else None

    def _in_data(self, answers: Answers) -> Ints:
        assert self._data is not None
        place = self._data.texts.by_state.get
        return np.array([place(digest, -1) for digest in answers.table.state_digests], np.int64)
