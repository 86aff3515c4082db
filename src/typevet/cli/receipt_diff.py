"""`typevet receipt diff`: the gate."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from typevet.cli.options import JsonOption
from typevet.errors import InputError

if TYPE_CHECKING:
    from typevet.receipts.gate.result import Diff

_STYLES = {"pass": "green", "inconclusive": "yellow"}
_LIMIT = "[QUESTION.]METRIC=X"


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    junit = "junit"
    json = "json"


def command(
    base: Annotated[Path, Argument(metavar="BASE", help="The receipt that you trust.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The receipt to hold against it.")],
    config: Annotated[
        Path | None,
        Option("--config", "-c", help="Its [gate] table applies. Default: in . or ./configs."),
    ] = None,
    margin: Annotated[
        list[str] | None,
        Option(
            metavar=_LIMIT,
            help="How much worse a metric may get; a bare number is Brier's. Repeatable. "
            "Default: brier=0.02 and accuracy=0.02.",
        ),
    ] = None,
    floor: Annotated[
        list[str] | None,
        Option(
            metavar=_LIMIT,
            help="The worst that NEW's figure may be: the least accuracy, the most Brier. "
            "Repeatable.",
        ),
    ] = None,
    accept_inconclusive: Annotated[
        bool | None,
        Option(
            "--accept-inconclusive/--no-accept-inconclusive",
            help="Exit 0 when there are too few rows to tell. Errored or missing rows still fail.",
            show_default=False,
        ),
    ] = None,
    format: Annotated[Format, Option(help="What to print.")] = Format.text,
    as_json: JsonOption = False,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write Markdown.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    flips: Annotated[int, Option(min=0, help="The most flipped rows listed; JSON has all.")] = 10,
) -> None:
    """Say whether NEW is worse than BASE, row by row, with no model and no network.

    Exits 0 on a pass, 1 if it regressed, 2 if the receipts cannot be compared, and 3 if rows
    errored, are missing or are too few to tell.
    """
    if "numpy" not in sys.modules:  # waking BLAS threads costs more than they save here
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from typevet.cli.output import note, print_bytes
    from typevet.config.reading import load_config
    from typevet.receipts.files import require_writable
    from typevet.receipts.gate.diffing import diff_receipts
    from typevet.storage import write_atomically

    if as_json and format not in (Format.text, Format.json):
        raise InputError(f"Choose --json or --format {format}, or write it with --{format} FILE.")
    settings = load_config(config)
    if settings.path:
        note(f"Using {settings.path}")
    for path, other in ((markdown, junit), (junit, markdown)):
        if path:
            require_writable(path, keep=(base, new, settings.path, other))
    diff = diff_receipts(
        base,
        new,
        settings,
        margins=_limits("--margin", margin, bare="brier"),
        floors=_limits("--floor", floor),
        accept_inconclusive=accept_inconclusive,
    )
    for path, draw in ((markdown, diff.to_markdown), (junit, diff.to_junit)):
        if path:
            write_atomically(path, draw(flips).encode())
    if as_json or format == Format.json:
        print_bytes([diff.to_json().encode()])
    elif format == Format.text:
        _print(diff, flips)
    else:
        draw = diff.to_markdown if format == Format.markdown else diff.to_junit
        print_bytes([draw(flips).encode()])
    if not diff.passed and (as_json or format != Format.text or diff.exit_code == 2):
        note(diff.summary, style="red")
    raise Exit(diff.exit_code)


def _limits(flag: str, given: list[str] | None, bare: str = "") -> dict[str, float]:
    limits = {}
    for text in given or ():
        key, _, number = text.rpartition("=")
        try:
            limits[key.strip() or bare] = float(number)
        except ValueError:
            limits[""] = 0
        if "" in limits:
            raise InputError(f"{flag} takes METRIC=NUMBER, such as brier=0.05, not {text!r}.")
    return limits


def _print(diff: "Diff", flips: int) -> None:
    from rich import table
    from rich.padding import Padding
    from rich.text import Text

    from typevet.cli.output import console
    from typevet.cli.word_diff import styled_edits
    from typevet.receipts.gate.outline import Heading, Line, outline
    from typevet.receipts.gate.words import one_line

    def styled(text: str, verdict: str | None, weight: str = "") -> Text:
        return Text(one_line(text), f"{weight} {_STYLES.get(verdict, 'red') if verdict else ''}")

    out, blocks = console(), list(outline(diff, flips))
    for block in blocks:
        if isinstance(block, Heading):
            if block is not blocks[0]:
                out.print()
            out.print(styled(block.text, block.verdict, "bold"), soft_wrap=True)
        elif isinstance(block, Line):
            edits = (edit._replace(text=one_line(edit.text)) for edit in block.edits)
            line = styled(f"  {block.text}", block.verdict) + styled_edits(edits)
            out.print(line, soft_wrap=True)
        else:
            grid = table.Table(box=None, pad_edge=False, header_style="dim")
            for at, name in enumerate(block.columns):
                right = block.figures and at > 0
                grid.add_column(name, justify="right" if right else "left", overflow="fold")
            for row in block.rows:
                grid.add_row(*(Text(one_line(cell)) for cell in row))
            out.print(Padding.indent(grid, 4))
    if blocks:
        out.print()
    out.print(styled(diff.summary, diff.verdict, "bold"), soft_wrap=True)
