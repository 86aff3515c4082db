"""`typevet prompt`"""

from typing import Annotated

from typer import Option

from typevet.cli.options import (
    ColumnFlags,
    ConfigOption,
    JsonOption,
    JudgeFlags,
    RowsArgument,
    config_and_rows,
    flag_groups,
)


@flag_groups
def command(
    rows: RowsArgument = None,
    config_path: ConfigOption = None,
    row: Annotated[
        int | None, Option(metavar="N", min=1, help="Which row, from 1. Default: the first.")
    ] = None,
    record_id: Annotated[str | None, Option("--id", help="The row with this id.")] = None,
    question: Annotated[str | None, Option(help="Only this question.")] = None,
    as_json: JsonOption = False,
    *,
    flags: JudgeFlags,
    columns: ColumnFlags,
) -> None:
    """Print exactly what the model reads for a row. Nothing is scored."""
    import json
    import sys
    from dataclasses import asdict

    from typevet.cli.output import note, printable
    from typevet.workflows.prompting import prompts_for

    config, rows = config_and_rows(config_path, rows, columns)
    prompts = prompts_for(
        rows, config, row=row, record_id=record_id, question=question, **flags.settings()
    )
    if as_json:
        print(json.dumps([asdict(prompt) for prompt in prompts], indent=2))
        return
    for prompt in prompts:
        read = f"; the answer is read from {' '.join(prompt.controls)}" if prompt.controls else ""
        note(f"Row {prompt.record_id}, {prompt.question}{read}", style="dim")
        print(printable(prompt.text) if sys.stdout.isatty() else prompt.text, flush=True)
