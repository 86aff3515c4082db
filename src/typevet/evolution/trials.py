"""Judging rows under candidate wordings, within a hard budget."""

import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from typevet.config.model import asked_with
from typevet.datasets.rows import CheckedRow
from typevet.errors import BackendError, RowError
from typevet.evolution.components import Components, Wording, wording_id
from typevet.prompts.prompt import Case
from typevet.questions.types import Question
from typevet.runtime.judge import Judge

_OUTAGE = "server_error"


class OutOfBudget(Exception):
    """The next rows would pass the budget or the time limit. `args[0]` says which."""


class Trials:
    """Counts each pair of wording and row once, cached or not, so a resumed run retraces itself."""

    def __init__(
        self,
        judge: Judge,
        name: str,
        components: Components,
        budget: int,
        time_limit: float | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        self.name = name
        self.kind = components.question.type
        self.budget = budget
        self.spent = 0
        self._judge = judge
        self._components = components
        self._deadline = time.monotonic() + time_limit if time_limit else None
        self._progress = progress
        self._answers: dict[str, dict[str, tuple[float, ...] | RowError]] = {}

    def gold(self, rows: Sequence[CheckedRow]) -> NDArray[np.int64]:
        return np.array([row.gold[self.name] for row in rows], dtype=np.int64)

    def known(self, wording: Wording) -> dict[str, tuple[float, ...] | RowError]:
        """Answers so far, by record id."""
        return self._answers.setdefault(wording_id(wording), {})

    def unjudged(self, wording: Wording, rows: Sequence[CheckedRow]) -> list[CheckedRow]:
        known = self.known(wording)
        return [row for row in rows if row.record_id not in known]

    def require(self, rows: int) -> None:
        if self.spent + rows > self.budget:
            raise OutOfBudget("budget")
        if self._deadline and time.monotonic() > self._deadline:
            raise OutOfBudget("time_limit")

    def answerable(self, wording: Wording, rows: Sequence[CheckedRow]) -> list[CheckedRow]:
        """Judge `rows`, and return those that got an answer."""
        known = self.known(wording)
        if missing := self.unjudged(wording, rows):
            if self.spent + len(missing) > self.budget:
                raise OutOfBudget("budget")
            known |= zip(
                [row.record_id for row in missing], self._ask(wording, missing), strict=True
            )
            self.spent += len(missing)
        return [row for row in rows if not isinstance(known[row.record_id], RowError)]

    def probabilities(self, wording: Wording, rows: Sequence[CheckedRow]) -> NDArray[np.float64]:
        """Rows by labels. A row without an answer raises its `RowError`: it never scores."""
        self.answerable(wording, rows)
        known = self.known(wording)
        answers = [known[row.record_id] for row in rows]
        for answer in answers:
            if isinstance(answer, RowError):
                raise answer
        return np.array(answers, dtype=np.float64)

    def first_error(self, wording: Wording) -> RowError:
        return next(a for a in self.known(wording).values() if isinstance(a, RowError))

    def questions_with(self, question: Question) -> dict[str, Question]:
        questions = {**self._judge.config.questions, self.name: question}
        return asked_with(self.name, questions, self._judge.format_name)

    def _ask(
        self, wording: Wording, rows: Sequence[CheckedRow]
    ) -> list[tuple[float, ...] | RowError]:
        question, parts = self._components.build(wording)
        questions = self.questions_with(question)
        text_parts = {**self._judge.text_parts, self.name: parts}
        cases = [Case(row.state, questions, row.media, text_parts) for row in rows]
        answers: list[tuple[float, ...] | RowError] = []
        for response in self._judge.port.judge_many(cases, progress=self._progress):
            error = response.errors.get(self.name)
            if error and error.code == _OUTAGE:
                raise BackendError(f"The judge failed: {error} Run the same command to resume.")
            answers.append(error or response.answers[self.name].distribution)
        return answers
