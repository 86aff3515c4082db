"""Rows in, a receipt out: what `typevet judge` does."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from typevet.config.model import Config
from typevet.config.reading import ConfigLike, load_config
from typevet.datasets.dataset import Dataset
from typevet.datasets.loading import RowsLike, load_rows
from typevet.datasets.predictions import PredictionWriter
from typevet.datasets.rows import CheckedRow
from typevet.errors import InputError
from typevet.prompts.prompt import Case
from typevet.questions.types import QUESTION_TYPES
from typevet.receipts.files import require_writable
from typevet.receipts.model import JUDGMENT, Receipt
from typevet.runtime.judge import Judge, deployed
from typevet.runtime.judgment import JudgmentResponse
from typevet.runtime.runner import Progress
from typevet.workflows.provenance import question_entry, run_block
from typevet.workflows.recorded import RecordedPort, is_recorded, open_judge, recorded_response
from typevet.workflows.slices import check_slices
from typevet.workflows.tabulating import Tabulator

_WINDOW_ROWS = 4096
_WINDOW_BYTES = 32 * 2**20


def judge_rows(
    rows: RowsLike | None = None,
    config: ConfigLike | None = None,
    *,
    judge: Judge | None = None,
    split: str | None = None,
    limit: int | None = None,
    predictions: str | Path | None = None,
    slices: Sequence[str] = (),
    progress: Progress | None = None,
    progress_for: Callable[[int], AbstractContextManager[Progress]] | None = None,
    **settings: Any,
) -> Receipt:
    """Judge a file, a DataFrame or any iterable of rows. Without `rows`, the config's `data`.

    `settings` choose the judge as `Judge` takes them. An open `judge` brings its own config
    and stays open. A row that fails is an error in the receipt, never an exception.
    `progress_for` opens a `progress` once the number of rows is known.
    """
    source = Path(rows) if isinstance(rows, str | Path) else None
    config = config_for(rows, config, judge, settings)
    recorded = is_recorded(config, settings, judge)
    rows_file = config.data if rows is None else source
    if predictions is not None:
        require_writable(Path(predictions), keep=(source, config.data, config.path))
    dataset = select_rows(rows, config, recorded=recorded, split=split, limit=limit)
    slices = list(dict.fromkeys([slices] if isinstance(slices, str) else slices))
    check_slices(dataset, slices)

    with ExitStack() as opened:
        writer = None
        if predictions is not None:
            writer = opened.enter_context(PredictionWriter(predictions, dataset))
        started = time.monotonic()
        judge = judge or opened.enter_context(open_judge(config, **settings))
        judge.check_fit()
        fingerprint = judge.port.fingerprint
        entries = {name: question_entry(judge, name) for name in judge.text_parts}
        before = asdict(judge.port.usage)
        tabulator = Tabulator(config, slices)
        if progress_for:
            progress = opened.enter_context(progress_for(len(dataset)))
        _answer_all(judge, dataset, tabulator, writer, progress)
        usage = {key: count - before[key] for key, count in asdict(judge.port.usage).items()}

    tables = tabulator.tables()
    header = {
        "kind": JUDGMENT,
        "judge": judge.identity,
        **({"fingerprint": fingerprint} if fingerprint else {}),
        "questions": {name: entries[name] for name in tables},
        "selection": {"split": split, "limit": limit, "slices": slices},
        "run": run_block(judge, time.monotonic() - started, usage, rows_file),
    }
    receipt = Receipt.sealed(header, tables)
    receipt.messages = tabulator.messages
    return receipt


def config_for(
    rows: RowsLike | None,
    config: ConfigLike | None,
    judge: Judge | None,
    settings: Mapping[str, Any],
) -> Config:
    """An open judge's own, else the one given, else the one found for `rows`."""
    if judge is None:
        return load_config(config, Path(rows) if isinstance(rows, str | Path) else None)
    if settings or config not in (None, judge.config):
        raise InputError("An open judge brings its own config and settings: give no others.")
    return judge.config


def select_rows(
    rows: RowsLike | None,
    config: Config,
    *,
    recorded: bool = False,
    split: str | None = None,
    limit: int | None = None,
) -> Dataset:
    """The checked rows that `judge_rows` would judge."""
    rows = config.data if rows is None else rows
    if rows is None:
        raise InputError("Give the rows to judge, or set `data` in the config.")
    dataset = load_rows(rows, config.questions, config.columns, recorded=recorded)
    dataset = dataset.select(split=split, limit=limit)
    if not len(dataset):
        raise InputError("There are no rows to judge.")
    if dataset.own_questions and config.questions.keys() & QUESTION_TYPES:
        own = {name for row in dataset if row.own_question for name in row.questions}
        for name in own & config.questions.keys():
            raise InputError(
                f"Rows with their own question are reported under {name!r}, so the config's "
                "question needs another name."
            )
    return dataset


def case_for(judge: Judge, row: CheckedRow) -> Case:
    return judge.case(row.state, row.media, row.questions if row.own_question else None)


def _answer_all(
    judge: Judge,
    dataset: Dataset,
    tabulator: Tabulator,
    writer: PredictionWriter | None,
    progress: Progress | None,
) -> None:
    for window in windows(dataset):
        responses: Iterable[JudgmentResponse]
        if isinstance(judge.port, RecordedPort):
            responses = map(recorded_response, window)
            tabulator.add_recorded(window)
            if progress:
                progress(len(window))
        else:  # the port's answers are raw, which is what a receipt stores
            cases = [case_for(judge, row) for row in window]
            responses = judge.port.judge_many(cases, progress=progress)
            tabulator.add(window, responses)
        if writer is not None:
            for row, response in zip(window, responses, strict=True):
                answers = {
                    name: deployed(answer, judge.config.tuning(name))
                    for name, answer in response.answers.items()
                }
                writer.write(row, answers, response.errors)


def windows(rows: Iterable[CheckedRow]) -> Iterator[list[CheckedRow]]:
    """Enough rows to keep a backend's batches full, and little enough text to keep memory flat."""
    window: list[CheckedRow] = []
    size = 0
    for row in rows:
        window.append(row)
        size += len(row.state if isinstance(row.state, str) else str(row.state))
        if row.media:
            size += sum(len(image.data) for image in row.media)
        if len(window) >= _WINDOW_ROWS or size >= _WINDOW_BYTES:
            yield window
            window, size = [], 0
    if window:
        yield window
