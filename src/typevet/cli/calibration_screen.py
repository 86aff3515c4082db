"""What the terminal shows of a calibration."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from typevet.cli.screens.figures import NAMES, figure, line, plain_table, rows_of
from typevet.cli.screens.layout import Beside, Screen, stated
from typevet.cli.screens.plot import ReliabilityPlot
from typevet.metrics.tuning import FOLDS
from typevet.questions.answers import DEFAULT_THRESHOLD
from typevet.receipts.findings import Finding, findings
from typevet.workflows.calibration import Calibration, QuestionCalibration

_SHOWN = ("ece", "brier", "rps", "log_loss", "accuracy", "kappa")
_RATES = {
    "precision": ("Precision", "at least"),
    "recall": ("Recall", "at least"),
    "cost": ("Cost per row", "at most"),
    "error": ("Error when it answers", "at most"),
    "coverage": ("Coverage", "at least"),
}
_WANTS = {
    "min_precision": "a precision of at least {:g}",
    "min_recall": "a recall of at least {:g}",
    "miss_cost": "a miss that costs {:g} false alarms",
    "max_error": "an error rate of at most {:g}",
}


def calibration_screen(calibration: Calibration) -> Screen:
    results = calibration.questions.items()
    return Screen(part for name, result in results for part in _question(name, result))


def _question(name: str, result: QuestionCalibration) -> Iterator[list[RenderableType]]:
    check, title = result.check, line(name)
    title.stylize("bold")
    checked = f"by {FOLDS}-fold cross-fitting"
    if not result.cross_fitted:
        checked = f"on {rows_of(check.after['rows'], 'held-out row')}"
    yield [
        Text.assemble(title, f": fitted on {rows_of(result.fitted_rows)}, checked {checked}"),
        *(Text(note, "dim") for note in result.notes),
    ]
    yield [Beside(_figures(result), ReliabilityPlot(check.probabilities, check.gold, result.kind))]
    yield [*map(stated, _findings(result)), *_contest(result)]
    yield [*map(Text, _levels(result)), *([_rates(result)] if check.rates else [])]
    yield [Text(problem, "bold red") for problem in result.problems]


def _figures(result: QuestionCalibration) -> Table:
    before, after = result.check.before, result.check.after
    table = plain_table("", "Before", "After", "95% interval")
    for name in filter(after.__contains__, _SHOWN):
        interval = " to ".join(map(figure, after["intervals"].get(name, ())))
        table.add_row(
            NAMES[name], figure(before[name]), Text(figure(after[name]), "bold"), interval
        )
    table.add_row("ECE floor", *(figure(block["ece_noise_floor"]) for block in (before, after)))
    return table


def _loss_name(result: QuestionCalibration) -> str:
    return "RPS" if result.kind == "score" else "Brier"


def _findings(result: QuestionCalibration) -> Iterator[Finding]:
    change, low, high = result.check.loss_change
    moved = f"{_loss_name(result)} changes by {change:+.3f} ({low:+.3f} to {high:+.3f})."
    method = f"{result.method.capitalize()} calibration"
    if result.method == "none":
        why = "No method clearly beats the raw probabilities." * bool(result.fit.losses)
        yield Finding("unsure", "No calibrator.", why)
    elif high < 0:
        yield Finding("good", f"{method} helps.", moved)
    elif low > 0:
        yield Finding("bad", f"{method} harms.", moved)
    else:
        yield Finding("unsure", f"{method} is not shown to help.", moved)
    yield from findings(result.check.after, calibratable=False)


def _contest(result: QuestionCalibration) -> Iterator[Text]:
    if result.fit.losses:
        losses = ", ".join(f"{method} {loss:.3f}" for method, loss in result.fit.losses.items())
        yield Text(f"Cross-validated {_loss_name(result)}: {losses}.", "dim")


def _levels(result: QuestionCalibration) -> Iterator[str]:
    levels, targets = result.fit.levels, result.recipe.targets

    def purpose(wanted: dict[str, float]) -> str:
        for target, value in wanted.items():
            return f"for {_WANTS[target].format(value)}."
        return "as the config has it" + (
            ", now after calibration." if result.fit.calibrator else "."
        )

    if levels.threshold is not None:
        yield f"Yes from P(true) = {levels.threshold}, {purpose(targets.for_threshold)}"
        if result.check.threshold != DEFAULT_THRESHOLD:
            yield f"Accuracy and kappa are at {DEFAULT_THRESHOLD} before, and at this level after."
        elif levels.threshold != DEFAULT_THRESHOLD:
            yield f"Accuracy and kappa are at {DEFAULT_THRESHOLD}, and not at this level."
    if levels.abstain_below is not None:
        wanted = targets.model_dump(include={"max_error"}, exclude_none=True)
        yield f"Abstain below a confidence of {levels.abstain_below}, {purpose(wanted)}"


def _rates(result: QuestionCalibration) -> Table:
    table = plain_table("", "Folds" if result.cross_fitted else "Held out", "95% bound", "Rows")
    for name, rate in result.check.rates.items():
        title, side = _RATES[name]
        bound = f"{side} {figure(rate.low if side == 'at least' else rate.high)}"
        table.add_row(title, Text(figure(rate.value), "bold"), bound, f"{rate.rows:,}")
    return table
