"""The user's rows, in their order and with their columns, and the judge's answers beside them."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from typevet.datasets.checking import probability_column
from typevet.datasets.dataset import Dataset
from typevet.datasets.roles import candidates
from typevet.datasets.rows import CheckedRow
from typevet.datasets.writers import table_writer
from typevet.errors import RowError
from typevet.questions.answers import Answer, NoulAnswer, ScoreAnswer
from typevet.questions.types import Question


class PredictionWriter:
    """The suffix of `path` picks the file's type. The file appears only once it is whole."""

    def __init__(self, path: Path | str, dataset: Dataset) -> None:
        self._header = list(dataset.header)
        self._identify = not dataset.ids_given
        self._splits = not candidates("split", dataset.header)
        added = dict.fromkeys(["record_id"] * self._identify + ["split"] * self._splits)
        for row in dataset if dataset.own_questions else dataset.select(limit=1):
            for name, question in row.questions.items():
                added.update(dict.fromkeys(_answer_columns(name, question, row.own_question)))
        self._names = {column: self._unused(column) for column in added}
        self._writer = table_writer(Path(path), [*self._header, *self._names.values()])
        self._opened = ExitStack()

    def _unused(self, column: str) -> str:
        return self._unused(f"typevet_{column}") if column in self._header else column

    def __enter__(self) -> Self:
        self._write = self._opened.enter_context(self._writer)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._opened.__exit__(kind, error, traceback)

    def write(
        self, row: CheckedRow, answers: Mapping[str, Answer], errors: Mapping[str, RowError]
    ) -> None:
        added: dict[str, Any] = {"record_id": row.record_id} if self._identify else {}
        if self._splits:
            added["split"] = row.split
        for name, question in row.questions.items():
            columns = _answer_columns(name, question, row.own_question)
            values: list[Any] = [None] * (len(columns) - 1)
            if name in answers:
                values = _answer_values(answers[name], row.gold.get(name), row.own_question)
            values.append(errors[name].code if name in errors else None)
            added.update(zip(columns, values, strict=True))
        self._write({**row.columns, **{self._names[key]: value for key, value in added.items()}})


def _answer_columns(name: str, question: Question, own: bool) -> list[str]:
    if question.type == "noul" or own:
        probabilities = [probability_column(name)]
    else:
        probabilities = [probability_column(name, label) for label in question.labels]
    facts = ["prediction", "confidence", "correct", "abstained"]
    facts += ["score"] * (question.type == "score")
    return [*[f"{name}_{fact}" for fact in facts], *probabilities, f"{name}_error"]


def _answer_values(answer: Answer, gold: int | None, own: bool) -> list[Any]:
    index = answer.index
    values: list[Any] = [
        answer.question.labels[index],
        answer.distribution[index],
        None if gold is None else index == gold,
        answer.abstained,
    ]
    if isinstance(answer, NoulAnswer):
        return [*values, answer.noul]
    if isinstance(answer, ScoreAnswer):
        values.append(answer.score)
    return [*values, answer.probabilities] if own else [*values, *answer.distribution]
