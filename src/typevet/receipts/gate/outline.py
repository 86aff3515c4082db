"""A diff as headings, lines and tables, which the terminal, Markdown and JUnit each draw."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from typevet.receipts.gate.changes import ROW_CHANGES
from typevet.receipts.gate.edits import Edit, word_edits
from typevet.receipts.gate.result import Change, Diff, Difference, QuestionDiff, Verdict
from typevet.receipts.gate.words import counted, shortened

_MOST_KEPT, _MOST_EDITED, _MOST_VALUE = 120, 1000, 200


@dataclass(frozen=True)
class Heading:
    text: str
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Line:
    """Starts with our own words, so users' text never starts a line."""

    text: str
    verdict: Verdict | None = None
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    figures: bool = False
    """Whether all columns but the first are numbers."""


type Block = Heading | Line | Table


def outline(diff: Diff, flips: int) -> Iterator[Block]:
    """All but the verdict's sentence."""
    if diff.changes or diff.questions:
        yield Heading("What changed")
        yield from map(change_line, diff.changes)
        if not diff.changes:
            yield Line("Nothing in the data, wording, judge or calibration.")
        yield from map(Line, diff.notes)
    if len(diff.problems) > 1:  # a lone one is the verdict's sentence
        yield Heading("Why there is no verdict")
        for problem in diff.problems:
            place = f" ({problem.question})" if problem.question else ""
            yield Line(f"{problem.verdict}{place}: {problem.message}", problem.verdict)
    for name, question in diff.questions.items():
        if question.metrics or question.checks or question.flips:
            yield Heading(f"Question {name}: {question.verdict}", question.verdict)
            yield from _figures(question)
            yield from flip_blocks(question, flips)


def change_line(change: Change) -> Line:
    head = change.kind.capitalize() + (f" of {change.question}" if change.question else "")
    if change.kind == "data":
        return Line(f"{head}: {counted(change.new, 'row')} {ROW_CHANGES[change.part]}")
    if change.kind == "wording":
        edits = word_edits(*(_as_text(side or "") for side in (change.base, change.new)))
        return Line(f"{head}, {change.part}: ", edits=tuple(map(_brief, edits)))
    if (change.kind, change.part) == ("judge", "fingerprint"):
        return Line(f"{head}: other weights under the same name")
    if change.kind == "question":
        head = f"Question {change.question}"
        if change.part == "type" and None in (change.base, change.new):
            return Line(f"{head}: {'added' if change.base is None else 'removed'}")
        if change.part == "labels":
            edits = word_edits(*(", ".join(side or ()) for side in (change.base, change.new)))
            return Line(f"{head}, labels: ", edits=tuple(map(_brief, edits)))
    values = (shortened(_setting(side), _MOST_VALUE) for side in (change.base, change.new))
    part = "" if change.part == change.kind else f", {change.part}"
    return Line(f"{head}{part}: {' → '.join(values)}")


def _brief(edit: Edit) -> Edit:
    most = _MOST_KEPT if edit.fate == "kept" else _MOST_EDITED
    return Edit(edit.fate, shortened(edit.text, most))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _setting(value: Any) -> str:
    if isinstance(value, dict) and "knots" in value:
        return f"{value['method']} with {counted(sum(map(len, value['knots'])), 'knot')}"
    return "not set" if value is None else _as_text(value)


def _figures(question: QuestionDiff) -> Iterator[Block]:
    if question.metrics:
        rows = question.rows
        pieces = [f"Compared {counted(rows['compared'], 'row')}"]
        if rows["units"] < rows["compared"]:
            pieces.append(f" in {counted(rows['units'], 'independent unit')}")
        if rows["fitted"]:
            pieces.append(f"; left out {rows['fitted']:,} that a config was fitted on")
        if rows["unlabelled"]:
            pieces.append(f"; left out {rows['unlabelled']:,} with no gold")
        yield Line("".join(pieces) + ".")
        yield Table(
            ("metric", "base", "new", "difference", "95% interval"),
            [(metric, *_cells(found)) for metric, found in question.metrics.items()],
            figures=True,
        )
    for check in question.checks:
        more = f" It needs about {check.rows_needed:,} rows." if check.rows_needed else ""
        yield Line(f"{check.verdict}: {check.message}{more}", check.verdict)


def _cells(found: Difference) -> Iterator[str]:
    for value in (found.base, found.new):
        yield "undefined" if value is None else f"{value:z.4f}"
    yield "" if found.difference is None else f"{found.difference:+z.4f}"
    yield "{:+z.4f} to {:+z.4f}".format(*found.interval) if found.interval else ""


def flip_blocks(question: QuestionDiff, most: int) -> Iterator[Block]:
    flips = question.flips
    if not flips:
        yield from [Line("No row flipped.")] if question.metrics else []
        return
    outcomes = Counter(flip.outcome for flip in flips)
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
    rest = f" The first {most:,} follow; the JSON has all." if 0 < most < len(flips) else ""
    yield Line(f"Flipped {counted(len(flips), 'row')}: {tally}.{rest}")
    if most > 0:
        yield Table(
            ("flip", "row", "gold", "base", "new"),
            [
                (
                    flip.outcome,
                    shortened(flip.record_id),
                    shortened(flip.gold or ""),
                    f"{shortened(flip.base)} {flip.base_probability:.2f}",
                    f"{shortened(flip.new)} {flip.new_probability:.2f}",
                )
                for flip in flips[:most]
            ],
        )
