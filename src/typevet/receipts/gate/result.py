"""What a diff found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

import orjson

SCHEMA = 1


class Verdict(StrEnum):
    """A later one overrules an earlier one."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    REGRESSED = "regressed"
    INCOMPLETE = "incomplete"
    INCOMPARABLE = "incomparable"


_EXIT_CODES = dict(zip(Verdict, (0, 3, 1, 3, 2), strict=True))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)


@dataclass(frozen=True)
class Problem:
    """A reason for no verdict. No flag accepts one."""

    code: str
    verdict: Verdict
    message: str
    question: str | None = None


@dataclass(frozen=True)
class Change:
    kind: Literal["data", "question", "wording", "format", "judge", "calibration"]
    question: str | None
    part: str
    base: Any
    new: Any
    """Each is None where that side has no such part."""


@dataclass(frozen=True)
class Difference:
    """On the compared rows. `difference` is new minus base, and None is undefined."""

    base: float | None
    new: float | None
    difference: float | None
    interval: tuple[float, float] | None
    """Two-sided, at 95%."""


@dataclass(frozen=True)
class Check:
    metric: str
    rule: Literal["margin", "floor"]
    limit: float
    verdict: Verdict
    message: str
    bounds: tuple[float, float] | None = None
    """On how much worse the metric got: the lower is the alarm's, the upper one-sided at 95%."""
    rows_needed: int | None = None
    """How many compared rows in all would settle an inconclusive check."""


@dataclass(frozen=True, slots=True)
class Flip:
    record_id: str
    outcome: Literal["broke", "fixed", "changed"]
    gold: str | None
    base: str
    new: str
    base_probability: float
    new_probability: float
    """Each of the label that its side chose."""


@dataclass(frozen=True)
class QuestionDiff:
    verdict: Verdict
    rows: dict[str, int] = field(default_factory=dict)
    metrics: dict[str, Difference] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    flips: list[Flip] = field(default_factory=list, repr=False)


@dataclass(frozen=True, repr=False)
class Diff:
    """True only when the gate passed, so `assert diff, diff.summary` is a gate."""

    verdict: Verdict
    summary: str
    accepted: bool
    """Whether an inconclusive verdict was let through."""
    rows_needed: int | None
    base: dict[str, Any]
    new: dict[str, Any]
    """Each receipt's `path`, `kind` and `digest`."""
    problems: list[Problem]
    notes: list[str]
    changes: list[Change]
    questions: dict[str, QuestionDiff]

    @property
    def exit_code(self) -> int:
        return 0 if self.accepted else _EXIT_CODES[self.verdict]

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Diff {self.summary!r}>"

    def to_json(self) -> str:
        head = {"schema": SCHEMA, "kind": "diff", "passed": self.passed}
        document = head | {"exit_code": self.exit_code} | vars(self)
        return orjson.dumps(document, option=orjson.OPT_INDENT_2).decode() + "\n"

    def to_markdown(self, flips: int = 10) -> str:
        """For a pull request, with at most `flips` flipped rows for each question."""
        from typevet.receipts.gate.markdown import markdown

        return markdown(self, flips)

    def to_junit(self, flips: int = 10) -> str:
        from typevet.receipts.gate.junit import junit

        return junit(self, flips)
