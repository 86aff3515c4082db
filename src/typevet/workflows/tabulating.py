"""Windows of rows and their answers become a receipt's tables. No row text is kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from sys import intern
from typing import Any

import numpy as np

from typevet.config.model import Config
from typevet.datasets.rows import CheckedRow
from typevet.digests import digest_json
from typevet.questions.types import Question
from typevet.receipts.table import UNLABELLED, Objects, RowTable, joined, matrix, objects
from typevet.runtime.judgment import JudgmentResponse
from typevet.workflows.slices import slice_value


class Tabulator:
    def __init__(self, config: Config, slices: Sequence[str] = ()) -> None:
        self.messages: dict[str, str] = {}
        """The first message seen for each error code."""
        self._config = config
        self._slices = slices
        self._pieces: dict[str, list[RowTable]] = {name: [] for name in config.questions}

    def add(self, rows: Sequence[CheckedRow], responses: Iterable[JudgmentResponse]) -> None:
        answered = list(responses)
        for name, positions in self._by_question(rows):
            answers = [answered[at].answers.get(name) for at in positions]
            errors = [answered[at].errors.get(name) for at in positions]
            for error in filter(None, errors):
                self.messages.setdefault(error.code, error.message)
            shares = [answer and answer.distribution for answer in answers]
            table = replace(
                self._table(name, [rows[at] for at in positions], shares),
                errors=objects([error.code if error else "" for error in errors]),
                off_option_mass=np.array([a and a.off_option_mass for a in answers], np.float64),
                flipped=np.array([a and a.flipped for a in answers], np.float64),
                bounded=objects([a.bounded if a else () for a in answers]),
            )
            self._pieces.setdefault(name, []).append(table)

    def add_recorded(self, rows: Sequence[CheckedRow]) -> None:
        """A row without recorded probabilities gets none."""
        for name, positions in self._by_question(rows):
            asked = [rows[at] for at in positions]
            shares = [row.recorded[name] if row.recorded else None for row in asked]
            self._pieces.setdefault(name, []).append(self._table(name, asked, shares))

    def tables(self) -> dict[str, RowTable]:
        """The config's questions in its order, then the types of rows' own questions."""
        shared = [name for name in self._config.questions if self._pieces[name]]
        own = sorted(self._pieces.keys() - self._config.questions.keys())
        tables = {name: joined(self._pieces.pop(name)) for name in [*shared, *own]}
        return {name: replace(t, twins=_needed_twins(t)) for name, t in tables.items()}

    def _by_question(self, rows: Sequence[CheckedRow]) -> Iterator[tuple[str, list[int]]]:
        shared: list[int] = []
        own: dict[str, list[int]] = defaultdict(list)
        for at, row in enumerate(rows):
            positions = own[next(iter(row.questions))] if row.own_question else shared
            positions.append(at)
        if shared:
            yield from ((name, shared) for name in self._config.questions)
        yield from own.items()

    def _table(self, name: str, rows: list[CheckedRow], shares: list[Any]) -> RowTable:
        count, fitted = len(rows), self._config.tuning(name).fitted
        blank = objects([""] * count)
        if question := self._config.questions.get(name):
            labels, question_digests = objects([question.labels] * count), blank
        else:
            labels = objects([row.questions[name].labels for row in rows])
            question_digests = objects([_question_digest(row.questions[name]) for row in rows])
        seen = (
            [fitted.saw(row.twin_digest, row.group) for row in rows] if fitted else [False] * count
        )
        return RowTable(
            record_ids=objects([row.record_id for row in rows]),
            state_digests=objects([row.state_digest for row in rows]),
            question_digests=question_digests,
            twins=objects([row.twin_digest for row in rows]),
            splits=objects([intern(row.split) for row in rows]),
            groups=objects([row.group or "" for row in rows]),
            labels=labels,
            gold=np.array([row.gold.get(name, UNLABELLED) for row in rows], np.int64),
            probabilities=matrix(shares, labels),
            errors=blank,
            fitted=np.array(seen),
            off_option_mass=np.full(count, np.nan),
            flipped=np.full(count, np.nan),
            bounded=objects([()] * count),
            slices={
                column: objects([intern(slice_value(row, column)) for row in rows])
                for column in self._slices
            },
        )


def _question_digest(question: Question) -> str:
    return digest_json(question.model_dump(exclude_none=True) | {"labels": question.labels})


def _needed_twins(table: RowTable) -> Objects:
    """Only where the state digests would not show that rows are duplicates."""
    state_of = dict(zip(table.twins, table.state_digests, strict=True))
    if len(state_of) == len(table):
        return objects([""] * len(table))
    pairs = zip(table.twins, table.state_digests, strict=True)
    varied = {twin for twin, state in pairs if state_of[twin] != state}
    return objects([twin if twin in varied else "" for twin in table.twins])
