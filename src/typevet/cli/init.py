"""`typevet init`: draft a config from a file's columns and labels."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from typevet.cli.options import ColumnFlags, flag_groups
from typevet.errors import InputError


@flag_groups
def command(
    rows: Annotated[Path, Argument(metavar="ROWS", help="A file of labelled rows.")],
    columns: ColumnFlags,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Default: beside the rows, under their name. - prints it."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace a config that is there.")] = False,
) -> None:
    """Draft a config from a file's columns and labels."""
    from typevet.cli.output import note, printable
    from typevet.config.drafting import draft_config
    from typevet.config.reading import config_beside
    from typevet.datasets.loading import load_rows
    from typevet.storage import write_atomically

    draft = draft_config(rows, **columns.chosen())
    path = output or config_beside(rows)
    if path.resolve() == rows.resolve():
        raise InputError(f"Writing {path} would replace the rows. Name another file with -o.")
    if str(path) != "-" and path.is_file() and not force:
        raise InputError(f"{path} is there already. Name another with -o, or pass --force.")
    for sentence in draft.notes:
        note(sentence)
    if str(path) == "-":
        print(draft.text(path), end="")
    else:
        write_atomically(path, draft.text(path).encode())
        note(f"Wrote {path}")

    # After the writing, because the cure for a problem may be a key in that file.
    dataset = load_rows(rows, draft.config.questions, draft.config.columns)
    if str(path) != "-":
        duplicates = len(dataset) - len({row.twin_digest for row in dataset})
        which = ["-c", str(path)] if output else [str(rows)]
        print(f"{len(dataset):,} rows; {duplicates:,} repeat another, case and spacing aside.")
        print(printable(f"Reword the question in {path}, then run:"))
        print(printable(f"  {shlex.join(['typevet', 'judge', *which])}"))
