"""`typevet calibrate`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from typevet.cli.options import (
    ColumnFlags,
    ConfigOption,
    JsonOption,
    JudgeFlags,
    RowsArgument,
    config_and_rows,
    flag_groups,
)


def _rate(help: str) -> Any:
    return Option(metavar="RATE", help=help)


@flag_groups
def command(
    rows: RowsArgument = None,
    config_path: ConfigOption = None,
    write: Annotated[
        Path | None, Option(metavar="CONFIG", help="Write the config with the fitted numbers.")
    ] = None,
    question: Annotated[str | None, Option(help="Calibrate only this one. Default: all.")] = None,
    method: Annotated[str, Option(help="auto, none, temperature, platt or isotonic.")] = "auto",
    min_precision: Annotated[float | None, _rate("Find a threshold this precise.")] = None,
    min_recall: Annotated[float | None, _rate("Find a threshold with this recall.")] = None,
    miss_cost: Annotated[
        float | None,
        Option(metavar="N", help="Find the cheapest threshold if a miss costs N false alarms."),
    ] = None,
    max_error: Annotated[
        float | None, _rate("Abstain so that at most this share of answers is wrong.")
    ] = None,
    cross_fit: Annotated[
        bool, Option("--cross-fit", help="Fit on held-out rows too, and check in five folds.")
    ] = False,
    limit: Annotated[
        int, Option(metavar="N", help="The most rows to fit on, and to check on.")
    ] = 10_000,
    skip_errors: Annotated[
        bool, Option("--skip-errors", help="Leave out rows that could not be judged.")
    ] = False,
    as_json: JsonOption = False,
    *,
    flags: JudgeFlags,
    columns: ColumnFlags,
) -> None:
    """Fit a calibrator, a threshold and an abstain level, and check them on held-out rows."""
    import json

    from typevet.cli.calibration_screen import calibration_screen
    from typevet.cli.output import console, note, progress_bar
    from typevet.config.writing import save_config
    from typevet.receipts.files import require_writable
    from typevet.workflows.calibrating import calibrate_rows
    from typevet.workflows.calibration import CalibrationError

    config, rows = config_and_rows(config_path, rows, columns)
    if write:
        require_writable(write, keep=(rows, config.data))
    result = calibrate_rows(
        rows,
        config,
        question=question,
        method=method,  # type: ignore[arg-type]
        targets={
            "min_precision": min_precision,
            "min_recall": min_recall,
            "miss_cost": miss_cost,
            "max_error": max_error,
        },
        cross_fit=cross_fit,
        limit=limit,
        skip_errors=skip_errors,
        progress_for=lambda total: progress_bar("Judging", total),
        **flags.settings(),
    )
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        console().print(calibration_screen(result))
    if result.problems:
        note("Nothing was written." if write else "This fit is not one to deploy.", style="red")
        raise Exit(CalibrationError.exit_code)
    if write:
        save_config(result.config, write)
        note(f"Wrote {write}")
        if not result.judge_from_config and any(q.tuning.fitted for q in result.questions.values()):
            note("The numbers hold for this judge only: repeat its flags, or put it under [judge].")
    elif result.config.tunings != config.tunings:
        note(f"To keep this, add --write {config.path or 'CONFIG'}")
