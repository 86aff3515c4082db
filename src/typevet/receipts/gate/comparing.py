"""One question through the gate: its rows, differences, checks and flips."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from typevet.metrics.summary import FIGURES
from typevet.receipts.gate.answers import flipped_rows, paired_answers
from typevet.receipts.gate.checks import check_floor, check_margins
from typevet.receipts.gate.differences import Paired
from typevet.receipts.gate.pairing import pair_rows
from typevet.receipts.gate.result import Check, Difference, Problem, QuestionDiff, Verdict, worst
from typevet.receipts.gate.rules import ABSTENTION_METRICS
from typevet.receipts.gate.words import counted, listed
from typevet.receipts.model import Receipt

_SHOWN_LEVEL = 0.95


def metrics_of(name: str, *receipts: Receipt) -> tuple[str, ...]:
    """The first receipt that has the question decides its type."""
    entries = [receipt.questions[name] for receipt in receipts if name in receipt.tables]
    abstains = any("abstain_below" in entry for entry in entries)
    return (*FIGURES[entries[0]["type"]], *(ABSTENTION_METRICS if abstains else ()))


@dataclass(frozen=True)
class Comparison:
    base: Receipt
    new: Receipt
    name: str
    margins: Mapping[str, float]
    floors: Mapping[str, float]
    alarms: Collection[str] = ()
    """The margins that follow accuracy's rule."""

    def run(self, sharers: int) -> tuple[QuestionDiff, list[Problem]]:
        """`sharers` is how many margins share the false-alarm budget."""
        name = self.name
        if problem := self._mismatch():
            return QuestionDiff(problem.verdict), [problem]
        problems = list(self._errored_rows())
        rows, metrics, flips, paired = {}, {}, [], None
        if name in self.base.tables:
            pairing = pair_rows(self.base, self.new, name)
            problems += pairing.problems()
            rows = pairing.counts()
            entries = self.base.questions[name], self.new.questions[name]
            if worst(problem.verdict for problem in problems) != Verdict.INCOMPARABLE:
                flips = flipped_rows(pairing, *entries)
                if rows["compared"]:
                    paired = paired_answers(pairing, *entries)
                    names = metrics_of(name, self.new, self.base)
                    metrics = {metric: _difference(paired, metric) for metric in names}
        problems = problems or list(self._undefined(metrics))
        checks: list[Check] = []
        if not problems:
            checks += check_margins(paired, self.margins, sharers, self.alarms) if paired else []
            checks += [check_floor(m, self._figure(m), floor) for m, floor in self.floors.items()]
        verdict = worst([*(p.verdict for p in problems), *(check.verdict for check in checks)])
        return QuestionDiff(verdict, rows, metrics, checks, flips), problems

    def _mismatch(self) -> Problem | None:
        before, after = (side.questions.get(self.name) for side in (self.base, self.new))
        if after is None:
            message = "The new receipt lacks this question. Judge it too, or make a new baseline."
            return Problem("missing_question", Verdict.INCOMPLETE, message, self.name)
        if before is None or (was := _shape(before)) == (now := _shape(after)):
            return None
        message = f"It was {was} and is now {now}, so its figures mean something else."
        return Problem("type_changed", Verdict.INCOMPARABLE, message, self.name)

    def _errored_rows(self) -> Iterator[Problem]:
        for side, receipt in (("base", self.base), ("new", self.new)):
            table = receipt.tables.get(self.name)
            if table is not None and table.failed.any():
                codes = Counter(table.errors[table.failed])
                message = (
                    f"{codes.total():,} of {counted(len(table), 'row')} errored in the {side} "
                    f"receipt ({listed([f'{code} × {n:,}' for code, n in codes.most_common()])}). "
                    "Judge again: finished rows come from the cache."
                )
                yield Problem("errored_rows", Verdict.INCOMPLETE, message, self.name)

    def _figure(self, metric: str) -> float:
        """The new receipt's own, on all of its rows. NaN where undefined."""
        block = self.new.metrics[self.name]
        value = ({"coverage": 1, "answered_accuracy": block["accuracy"]} | block)[metric]
        return math.nan if value is None or not block["rows"] else float(value)

    def _undefined(self, metrics: Mapping[str, Difference]) -> Iterator[Problem]:
        if self.margins and not metrics:
            message = (
                "No row can be compared. A row needs gold on both sides, and neither config may "
                "have been fitted on it."
            )
            yield Problem("no_rows", Verdict.INCOMPLETE, message, self.name)
            return
        undefined = [metric for metric in self.margins if metrics[metric].difference is None]
        undefined += [metric for metric in self.floors if math.isnan(self._figure(metric))]
        for metric in dict.fromkeys(undefined):
            blocks = (side.metrics.get(self.name, {}) for side in (self.new, self.base))
            reasons = (block.get("undefined", {}).get(metric) for block in blocks)
            why = next(filter(None, reasons), "the compared rows hold too few labels")
            if metric == "answered_accuracy":
                why = "a judge abstains on every row"
            message = f"{metric} is gated but undefined: {why}."
            yield Problem("undefined_metric", Verdict.INCOMPLETE, message, self.name)


def _shape(entry: Mapping[str, object]) -> str:
    """A Choice may gain or lose an option, but a Score's levels are its scale."""
    if entry.get("per_row"):
        return f"each row's own {entry['type']}"
    labels = entry["labels"]
    assert isinstance(labels, list)
    return f"a score of {len(labels)} levels" if entry["type"] == "score" else f"a {entry['type']}"


def _difference(paired: Paired, metric: str) -> Difference:
    base, new = (None if math.isnan(value) else value for value in paired.values(metric))
    if base is None or new is None:
        return Difference(base, new, None, None)
    difference, low, high = paired.interval(metric, _SHOWN_LEVEL)
    return Difference(base, new, difference, (low, high) if math.isfinite(high) else None)
