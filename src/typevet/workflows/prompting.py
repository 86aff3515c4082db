"""What the model reads for one row: what `typevet prompt` shows."""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from typevet.config.reading import ConfigLike, load_config
from typevet.datasets.dataset import Dataset
from typevet.datasets.loading import RowsLike
from typevet.datasets.rows import CheckedRow
from typevet.errors import InputError, suggestion
from typevet.prompts.prompt import Case
from typevet.runtime.judge import Judge
from typevet.runtime.scoring import ScoringJudgmentAdapter
from typevet.workflows.judging import case_for, select_rows


@dataclass(frozen=True)
class RowPrompt:
    record_id: str
    question: str
    text: str
    controls: tuple[str, ...] = ()
    """The tokens whose probabilities are the answer."""


def prompts_for(
    rows: RowsLike | None = None,
    config: ConfigLike | None = None,
    *,
    row: int | None = None,
    record_id: str | None = None,
    question: str | None = None,
    **settings: Any,
) -> list[RowPrompt]:
    """One for each question and option order. `row` counts from 1, and defaults to the first.

    A Choice that is read in rounds shows its first round. A System One server writes its own
    prompt, so there the text is the one request that carries all the questions.
    """
    config = load_config(config, Path(rows) if isinstance(rows, str | Path) else None)
    chosen = _one_row(select_rows(rows, config), row, record_id)
    if question is not None and question not in chosen.questions:
        raise InputError(f"Unknown question {question!r}. {suggestion(question, chosen.questions)}")
    names = [question] if question else list(chosen.questions)
    settings["cache"] = False
    with Judge(config, **settings) as judge:
        port, case = judge.port, case_for(judge, chosen)
        if not isinstance(port, ScoringJudgmentAdapter):
            return [RowPrompt(chosen.record_id, ", ".join(case.questions), _as_sent(case))]
        by_question = port.prompts(case)
        return [
            RowPrompt(chosen.record_id, name, port.backend.as_read(prompt), prompt.controls)
            for name in names
            for prompt in by_question[name]
        ]


def _one_row(dataset: Dataset, number: int | None, record_id: str | None) -> CheckedRow:
    if record_id is None:
        if number is not None and not 1 <= number <= len(dataset):
            raise InputError(f"There is no row {number}: the rows go from 1 to {len(dataset):,}.")
        return next(islice(dataset, (number or 1) - 1, None))
    if number is not None:
        raise InputError("Choose the row by its number or by its id, not both.")
    for row in dataset:
        if row.record_id == record_id:
            return row
    raise InputError(f"No row has the id {record_id!r}.")


def _as_sent(case: Case) -> str:
    from typevet.backends.servers.systemone import SystemOneRequest

    return json.dumps(SystemOneRequest(case).fields, indent=2, ensure_ascii=False)
