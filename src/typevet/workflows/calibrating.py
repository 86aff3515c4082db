"""Labelled rows in, a calibrated config out: what `typevet calibrate` does."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from typevet.config.model import Config, Tuning, fitted_on
from typevet.config.reading import ConfigLike
from typevet.datasets.dataset import Dataset
from typevet.datasets.loading import RowsLike
from typevet.errors import InputError, suggestion
from typevet.metrics.fitting import METHODS
from typevet.metrics.operating import Labelled, Levels
from typevet.metrics.targets import Targets
from typevet.metrics.tuning import MethodChoice, Recipe, check_across_folds, check_on
from typevet.prompts.text_parts import OPTION_LINES
from typevet.questions.types import explain
from typevet.receipts.model import Receipt
from typevet.runtime.judge import Judge
from typevet.runtime.runner import Progress
from typevet.workflows.calibration import Calibration, CalibrationError, QuestionCalibration
from typevet.workflows.calibration_rows import FEWEST_UNITS, Candidate, Plan, plan_rows, units_among
from typevet.workflows.judging import config_for, judge_rows, select_rows
from typevet.workflows.recorded import is_recorded, open_judge

DEFAULT_LIMIT = 10_000
_METHOD_CHOICES = ("auto", "none", *METHODS)


def calibrate_rows(
    rows: RowsLike | None = None,
    config: ConfigLike | None = None,
    *,
    judge: Judge | None = None,
    question: str | None = None,
    method: MethodChoice = "auto",
    targets: Targets | Mapping[str, float | None] | None = None,
    cross_fit: bool = False,
    limit: int = DEFAULT_LIMIT,
    skip_errors: bool = False,
    progress_for: Callable[[int], AbstractContextManager[Progress]] | None = None,
    **settings: Any,
) -> Calibration:
    """Fit on the labelled rows that are not held out, and check on those that are.

    `targets` holds `min_precision`, `min_recall` or `miss_cost`, and `max_error`. The rows, the
    config, the judge and its settings are given as for `judge_rows`.
    """
    config = config_for(rows, config, judge, settings)
    if limit < FEWEST_UNITS:
        raise InputError(f"The limit must be at least {FEWEST_UNITS}.")
    all_of_them = question is None and config.questions
    names = list(config.questions) if all_of_them else [config.only_question(question)]
    recipes = {name: _recipe(config, name, method, _targets(targets)) for name in names}
    dataset = select_rows(rows, config, recorded=is_recorded(config, settings, judge))
    plans = {
        name: plan_rows(
            found,
            name,
            config.tuning(name).fitted,
            cross_fit=cross_fit,
            limit=limit,
            proving=recipes[name].targets != Targets(),
        )
        for name, found in _candidates(dataset, names).items()
    }
    with ExitStack() as opened:
        judge = judge or opened.enter_context(open_judge(config, **settings))
        raw = judge.with_config(_uncalibrated(judge, names))
        receipt = judge_rows(_planned(dataset, plans), judge=raw, progress_for=progress_for)
    if not skip_errors:
        _require_answers(receipt, names)
    results = {
        name: _calibrate(receipt, name, plans[name], recipes[name], config.tuning(name), raw)
        for name in names
    }
    from_config = receipt["run"]["settings"] == receipt["run"]["config_settings"]
    return Calibration(results, raw.identity, from_config, config)


def _targets(given: Targets | Mapping[str, float | None] | None) -> Targets:
    try:
        return Targets.model_validate(given or {})
    except ValidationError as error:
        raise InputError(explain(error, Targets)) from None


def _recipe(config: Config, name: str, method: MethodChoice, targets: Targets) -> Recipe:
    if method not in _METHOD_CHOICES:
        raise InputError(f"Unknown method {method!r}. {suggestion(method, _METHOD_CHOICES)}")
    tuning, kind = config.tuning(name), config.questions[name].type
    targets = (tuning.targets or Targets()).updated(targets)
    if targets.for_threshold and kind != "noul":
        raise InputError(
            f"{name!r} is a {kind}, and only a noul has a threshold for precision, recall or cost. "
            "Use --max-error, or name a noul with --question."
        )
    return Recipe(method, targets, Levels(tuning.threshold, tuning.abstain_below))


def _candidates(dataset: Dataset, names: Sequence[str]) -> dict[str, list[Candidate]]:
    found: dict[str, list[Candidate]] = {name: [] for name in names}
    for row in dataset:
        for name, gold in row.gold.items():
            if name in found and not row.own_question:
                candidate = Candidate(row.twin_digest, row.record_id, row.group, row.split, gold)
                found[name].append(candidate)
    return found


def _planned(dataset: Dataset, plans: Mapping[str, Plan]) -> Dataset:
    splits = {
        row.record_id: row.split for plan in plans.values() for row in plan.fitting + plan.held_out
    }
    return Dataset(lambda: (row for row in dataset if row.record_id in splits), [*splits.values()])


def _uncalibrated(judge: Judge, names: Sequence[str]) -> Config:
    """Without the old numbers, which may be bound to another judge or wording.

    Other questions stay where the format shows them to the judge, since they move its answers.
    """
    config = judge.config
    asked = names if judge.format_name in OPTION_LINES else list(config.questions)
    return replace(
        config,
        questions={name: config.questions[name] for name in asked},
        tunings={name: Tuning(text_parts=config.tuning(name).text_parts) for name in asked},
    )


def _require_answers(receipt: Receipt, names: Sequence[str]) -> None:
    for name in names:
        table = receipt.tables[name]
        if len(codes := table.errors[table.failed]):
            raise CalibrationError(
                f"{name}: {len(codes):,} of {len(table):,} rows could not be judged, so nothing "
                f"was fitted. {codes[0]}: {receipt.messages[codes[0]]} Run the same command to "
                "retry them, or leave them out with --skip-errors."
            )


def _calibrate(
    receipt: Receipt, name: str, plan: Plan, recipe: Recipe, old: Tuning, judge: Judge
) -> QuestionCalibration:
    table, kind = receipt.tables[name], receipt.questions[name]["type"]
    if table.failed.any():
        plan = plan.without(set(table.record_ids[table.failed]), name)
    position = {record_id: at for at, record_id in enumerate(table.record_ids)}

    def labelled(rows: list[Candidate]) -> Labelled:
        at = np.array([position[row.record_id] for row in rows])
        return Labelled(table.probabilities[at], table.gold[at], np.array(units_among(rows)), kind)

    fitting = labelled(plan.fitting)
    fit = recipe.fit(fitting)
    if plan.held_out:
        check = check_on(labelled(plan.held_out), fit, recipe)
    else:
        check = check_across_folds(fitting, fit, recipe)
    tuning = Tuning(
        text_parts=old.text_parts,
        calibrator=fit.calibrator,
        threshold=fit.levels.threshold,
        abstain_below=fit.levels.abstain_below,
        targets=None if recipe.targets == Targets() else recipe.targets,
        fitted=old.fitted,
    )
    if tuning.calibrator or tuning.targets or (old.fitted and tuning.adjusts_answers):
        seen = [(row.twin_digest, row.group) for row in plan.fitting]
        wording = judge.wording_digest(name)
        bound = fitted_on(
            seen,
            judge=judge.digest,
            fingerprint=judge.port.fingerprint,
            wording=wording,
            earlier=old.fitted,
        )
        tuning = tuning.model_copy(update={"fitted": bound})
    return QuestionCalibration(
        kind, recipe, fit, check, tuning, len(plan.fitting), not plan.held_out, plan.notes
    )
