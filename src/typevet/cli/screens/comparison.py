"""Several receipts side by side, to compare models or wordings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from typevet.cli.screens.figures import SideBySide, line, plain_table
from typevet.cli.screens.judgment import judge_name, question_title
from typevet.cli.screens.layout import Screen, stated
from typevet.receipts.findings import Finding
from typevet.receipts.model import EVOLUTION, Receipt

_LONGEST_TITLE = 20


def short_names(paths: Sequence[Path]) -> list[str]:
    """The file names where they differ, else the paths from the folder that they share."""
    if len({path.stem for path in paths}) == len(paths):
        return [path.stem for path in paths]
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    names = [str(path.absolute().relative_to(shared)) for path in paths]
    return names if len(set(names)) == len(names) else [*map(str, paths)]


def comparison_screen(receipts: Mapping[str, Receipt]) -> Screen:
    numbered = max(map(len, receipts)) > _LONGEST_TITLE
    titles = {name: f"#{at}" if numbered else name for at, name in enumerate(receipts, start=1)}
    questions = dict.fromkeys(name for receipt in receipts.values() for name in receipt.tables)
    titled = {titles[name]: receipt for name, receipt in receipts.items()}
    paragraphs = [part for name in questions for part in _question(name, titled)]
    return Screen([[_legend(receipts, titles)], *paragraphs])


def _legend(receipts: Mapping[str, Receipt], titles: Mapping[str, str]) -> RenderableType:
    """Receipts with the same letter in a column have the same judge, wording or data."""
    table = plain_table("Receipt", "Judge", "Wording", "Data")
    for column in table.columns:
        column.justify = "left"
    seen: dict[str, dict[str | None, int]] = {}

    def letter(part: str, receipt: Receipt) -> str:
        known = seen.setdefault(part, {})
        key = receipt.digests.get(part)
        if part == "judge":
            key = next(name for name, other in receipts.items() if other.has_judge_of(receipt))
        at = known.setdefault(key, len(known))
        return chr(ord("A") + at % 26) * (at // 26 + 1)

    for name, receipt in receipts.items():
        marks = ["calibrated"] * ("calibration" in receipt.digests)
        marks += [receipt["verdict"].replace("_", " ")] if receipt.kind == EVOLUTION else []
        table.add_row(
            line(name if titles[name] == name else f"{titles[name]} {name}"),
            line(f"{letter('judge', receipt)} {judge_name(receipt)}"),
            ", ".join([letter("wording", receipt), *marks]),
            letter("data", receipt),
        )
    return table


def _question(name: str, receipts: Mapping[str, Receipt]) -> Iterator[list[RenderableType]]:
    asking = {title: receipt for title, receipt in receipts.items() if name in receipt.tables}
    title = question_title(name, next(iter(asking.values())))
    yield [title, SideBySide({title: receipt.metrics[name] for title, receipt in asking.items()})]
    if len({_counted_rows(receipt, name) for receipt in asking.values()}) > 1:
        evidence = "`typevet receipt diff` compares two receipts on the rows they share."
        yield [stated(Finding("unsure", "These figures are not of the same rows.", evidence))]
    elif len(asking) > 1:
        yield [Text("`typevet receipt diff` tells whether a gap is more than chance.", "dim")]


def _counted_rows(receipt: Receipt, name: str) -> frozenset[tuple[str, str, str]]:
    rows = receipt.tables[name].take(receipt.tables[name].counted)
    return frozenset(zip(rows.record_ids, rows.state_digests, rows.gold_texts(), strict=True))
