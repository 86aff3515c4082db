"""`typevet judge`"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from typevet.cli.options import (
    ColumnFlags,
    ConfigOption,
    JsonOption,
    JudgeFlags,
    ReceiptOption,
    RowsArgument,
    config_and_rows,
    flag_groups,
)
from typevet.errors import RowError


@flag_groups
def command(
    rows: RowsArgument = None,
    config_path: ConfigOption = None,
    split: Annotated[str | None, Option(help="Judge only the rows of this split.")] = None,
    limit: Annotated[int | None, Option(help="Judge only the first rows.", metavar="N")] = None,
    output: ReceiptOption = None,
    predictions: Annotated[
        Path | None, Option(help="Write your rows with their answers, as .csv, .jsonl or .xlsx.")
    ] = None,
    slices: Annotated[
        list[str] | None,
        Option("--slice", metavar="COLUMN", help="Break the figures down by it. May be repeated."),
    ] = None,
    as_json: JsonOption = False,
    *,
    flags: JudgeFlags,
    columns: ColumnFlags,
) -> None:
    """Judge rows, say how good the judge is, and write a receipt."""
    import sys
    import time

    from typevet.cli.output import console, note, print_bytes
    from typevet.cli.screens.judgment import failure_notes, judgment_screen, run_note
    from typevet.receipts.files import require_writable
    from typevet.workflows.judging import judge_rows

    started = time.monotonic()
    config, rows = config_and_rows(config_path, rows, columns)
    require_writable(output, keep=(rows, config.data, config.path, predictions))
    with _progress(typing=rows == Path("-") and sys.stdin.isatty()) as progress_for:
        receipt = judge_rows(
            rows,
            config,
            split=split,
            limit=limit,
            predictions=predictions,
            slices=slices or (),
            progress_for=progress_for,
            **flags.settings(),
        )
    saved = receipt.save(output)
    if as_json:
        print_bytes(receipt.chunks())
    else:
        console().print(judgment_screen(receipt))
    for line in failure_notes(receipt):
        note(line, style="red")
    note(run_note(receipt, time.monotonic() - started))
    note(f"Receipt: {saved}")
    if predictions:
        note(f"Predictions: {predictions}")
    if receipt.errors:
        raise Exit(RowError.exit_code)


@contextmanager
def _progress(
    *, typing: bool
) -> Iterator[Callable[[int], AbstractContextManager[Callable[..., None]]]]:
    """A spinner while the rows are read and checked, then a bar."""
    from typevet.cli.output import console, progress_bar

    def bar(total: int) -> AbstractContextManager[Callable[..., None]]:
        reading.close()
        return progress_bar("Judging", total)

    terminal = console(stderr=True)
    with ExitStack() as reading:
        if terminal.file.isatty() and not typing:
            reading.enter_context(terminal.status("Reading rows"))
        yield bar
