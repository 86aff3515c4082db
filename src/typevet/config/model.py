"""A config in memory: questions with what was fitted for them, and the judge's settings."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from typevet.backends import fingerprints
from typevet.backends.settings import SharedSettings
from typevet.datasets.options import Columns
from typevet.digests import digest_json
from typevet.errors import InputError, suggestion
from typevet.metrics.calibrators import Calibrator
from typevet.metrics.targets import Targets
from typevet.prompts.text_parts import OPTION_LINES, TextParts
from typevet.questions.types import Question, QuestionLike, parse_question

_MARK_BYTES = 6


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class TextPartsTable(_Table):
    """Checked as `TextParts` once the judge, and so the format, is known."""

    option_block: str | None = None
    context_template: str | None = None
    framing_preamble: str | None = None
    format: str | None = None


class Fitted(_Table):
    """The judge, wording and rows that `evolve` or `calibrate` worked with."""

    judge: str
    fingerprint: str | None = Field(default=None, pattern=fingerprints.WRITTEN)
    wording: str
    rows: str = ""
    """Base64 of six bytes for each row, from `row_marks`."""
    evolved: bool | None = None
    """The wording holds words mined from train rows, so nothing more may be fitted on those."""

    @field_validator("rows")
    @classmethod
    def _is_whole(cls, rows: str) -> str:
        if len(b64decode("".join(rows.split()), validate=True)) % _MARK_BYTES:
            raise ValueError("the list is cut short; fit again")
        return rows

    @cached_property
    def marks(self) -> frozenset[bytes]:
        packed = b64decode(self.rows)
        return frozenset(packed[at : at + _MARK_BYTES] for at in range(0, len(packed), _MARK_BYTES))

    def saw(self, twin_digest: str, group: str | None = None) -> bool:
        """Whether this row, a duplicate of it or a member of its group was fitted on."""
        return not self.marks.isdisjoint(row_marks(twin_digest, group))


def row_marks(twin_digest: str, group: str | None) -> list[bytes]:
    keys = [twin_digest] if group is None else [twin_digest, f"group:{group}"]
    return [hashlib.sha256(key.encode()).digest()[:_MARK_BYTES] for key in keys]


def fitted_on(
    rows: Iterable[tuple[str, str | None]],
    *,
    judge: str,
    wording: str,
    earlier: Fitted | None,
    evolved: bool = False,
    fingerprint: str = "",
) -> Fitted:
    """From each row's twin digest and group. Earlier rows stay: they shaped the wording."""
    marks = {mark for row in rows for mark in row_marks(*row)}
    packed = b"".join(sorted(marks.union(earlier.marks if earlier else ())))
    return Fitted(
        judge=judge,
        fingerprint=fingerprint or None,
        wording=wording,
        rows=b64encode(packed).decode(),
        evolved=evolved or (earlier.evolved if earlier else None),
    )


class Tuning(_Table):
    """The keys of a `[questions.NAME]` table that are not the question itself."""

    text_parts: TextPartsTable | None = None
    calibrator: Calibrator | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)
    abstain_below: float | None = Field(default=None, ge=0, le=1)
    targets: Targets | None = None
    """What the threshold and abstain level were fitted for."""
    fitted: Fitted | None = None

    @property
    def adjusts_answers(self) -> bool:
        return (self.calibrator, self.threshold, self.abstain_below) != (None, None, None)


_UNTUNED = Tuning.model_construct()


@dataclass(frozen=True)
class Config:
    questions: Mapping[str, Question] = field(default_factory=dict)
    tunings: Mapping[str, Tuning] = field(default_factory=dict)
    judge: SharedSettings = field(default_factory=SharedSettings)
    text_parts: TextPartsTable | None = None
    columns: Columns = field(default_factory=Columns)
    gate: Mapping[str, Any] = field(default_factory=dict)
    """The `[gate]` table, which `receipt diff` checks and reads."""
    data: Path | None = None
    path: Path | None = None

    @classmethod
    def of(cls, questions: Mapping[str, QuestionLike]) -> "Config":
        return cls({name: parse_question(question, name) for name, question in questions.items()})

    def tuning(self, name: str) -> Tuning:
        return self.tunings.get(name, _UNTUNED)

    def parts_for(self, name: str, format_name: str) -> TextParts:
        """The shared text parts, overridden by the question's own."""
        chosen: dict[str, str] = {}
        for table in (self.text_parts, self.tuning(name).text_parts):
            if table is not None:
                parts = TextParts(**table.model_dump() | {"format": table.format or format_name})
                parts.require_format(format_name)
                chosen |= table.model_dump(exclude_none=True)
        return TextParts(**chosen | {"format": format_name})

    def only_question(self, name: str | None) -> str:
        """The question that a one-question command works on."""
        if not self.questions:
            raise InputError("The config has no question. Add a [questions.NAME] table.")
        if name is None and len(self.questions) > 1:
            raise InputError(f"Choose one with --question: {', '.join(self.questions)}.")
        if name is not None and name not in self.questions:
            raise InputError(f"Unknown question {name!r}. {suggestion(name, self.questions)}")
        return name or next(iter(self.questions))


def asked_with(
    name: str, questions: Mapping[str, Question], format_name: str | None
) -> dict[str, Question]:
    """The questions that the judge sees while it answers this one. Some formats show them all."""
    return {name: questions[name]} if format_name in OPTION_LINES else dict(questions)


def wording_digest(name: str, questions: Mapping[str, Question], parts: TextParts) -> str:
    """Of all the text that one question puts before the judge, labels in order."""
    question = questions[name]
    wording = question.model_dump(exclude_none=True) | {"labels": question.labels}
    if len(asked := asked_with(name, questions, parts.format)) > 1:
        wording["beside"] = [other.instructions for other in asked.values()]
    return digest_json({"name": name, "question": wording, "text_parts": parts.chosen()})
