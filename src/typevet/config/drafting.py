"""A first config from a file's columns and labels: what `typevet init` writes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from typevet.config.checking import parse_config
from typevet.config.model import Config
from typevet.config.writing import config_text
from typevet.datasets.cells import folded
from typevet.datasets.gold import YES_AND_NO
from typevet.datasets.layout import survey_rows
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem, listing, quoted
from typevet.datasets.roles import USUAL_NAMES
from typevet.datasets.sources import RowSource
from typevet.datasets.survey import Column, Survey
from typevet.errors import InputError
from typevet.questions.types import MAX_OPTIONS

_MOST_LEVELS = 11
_UNORDERED = {"category", "class", "intent", "topic"}
_NO_LABEL = {"-", "?", "#n/a", "n/a", "na", "nan", "null", "skip", "tbd", "unknown", "unsure"}
_GENERIC = set(" ".join(USUAL_NAMES["gold"]).split()) - {"category"}
_OPENING = "# A first draft. The judge reads the instructions and criteria: say what you mean.\n"


@dataclass(frozen=True)
class Draft:
    config: Config
    notes: list[str]
    """Each choice that was made, as a sentence."""

    def text(self, path: Path) -> str:
        """The file to write at `path`."""
        return config_text(self.config, path, opening=_OPENING)


def draft_config(rows: RowSource, columns: Columns | None = None, **chosen: Any) -> Draft:
    """`chosen` are keys of `[columns]`, such as `gold="v1"`, for what must not be guessed."""
    given = (columns.model_dump() if columns else {}) | chosen
    columns = parse_config({"columns": given}).columns
    data = Path(rows).expanduser() if isinstance(rows, str | os.PathLike) else None
    if data == Path("-"):
        raise InputError("A config names its rows, so save them to a file first.")
    rows = list(rows) if isinstance(rows, Iterator) else rows
    notes: list[str] = []
    survey, columns = survey_rows(rows, columns, notes)
    try:
        questions, columns = _draft(survey, columns, notes)
    except RowProblem as problem:
        raise InputError(f"{data or 'rows'}: {problem}") from None
    return Draft(replace(Config.of(questions), columns=columns, data=data), notes)


def _draft(survey: Survey, columns: Columns, notes: list[str]) -> tuple[dict[str, Any], Columns]:
    if survey.has_own_questions():
        notes.append("The rows bring their own questions.")
        return {}, columns
    if isinstance(columns.gold, dict):
        raise RowProblem("a draft has one gold column. Add further questions to it by hand.")
    gold = survey.gold_column(columns)
    state = survey.state_columns(columns, gold)
    golden = f"{gold!r} is the gold" if gold else "no column looks like labels"
    notes.append(f"The judge reads {listing(state)}, and {golden}.")
    if unread := survey.unread_columns(columns, [*state, gold]):
        notes.append(f"It does not see {listing(unread)}.")
    settled: dict[str, Any] = {"state": tuple(state), "gold": gold or columns.gold}
    if columns.id is None and (repeated := survey.repeated_id()):
        notes.append(f"{repeated!r} repeats, so it is not used as the id.")
        settled["id"] = ""
    if not gold:
        notes.append("Figures need labels: name them with --gold-column. --predictions needs none.")
        placeholder = {"type": "noul", "instructions": "Is the answer yes?"}
        return {"answer": placeholder}, columns.model_copy(update=settled)
    questions = {}
    parts = survey.columns[gold].parts
    for heading, column in (parts or {gold: survey.columns[gold]}).items():
        name, question, reading = _question(heading, column, columns)
        name = heading if parts else name
        questions[name] = question
        if parts and "positive" in reading:
            reading["positive"] = settled.get("positive", {}) | {name: reading["positive"]}
        settled |= reading
        notes.append(f"{name!r} is a {question['type'].title()}: {_shares(column.labels())}.")
    return questions, columns.model_copy(update=settled)


def _question(
    heading: str, column: Column, columns: Columns
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """A name, a question, and the keys of `[columns]` that its gold needs."""
    labels = column.labels()
    if len(labels) > MAX_OPTIONS:
        raise RowProblem(
            f"{heading!r} has more labels than the limit of {MAX_OPTIONS}. Name the column of "
            "labels with --gold-column."
        )
    is_generic = folded(heading) in _GENERIC or re.fullmatch(
        r"[a-z]?_?\d+|column_\d+", folded(heading)
    )
    topic = "" if is_generic else folded(heading).replace("_", " ")
    positive = (
        columns.positive.get(heading) if isinstance(columns.positive, dict) else columns.positive
    )
    asked = f"Does this apply to the text: {topic}?" if topic else "Is the answer yes?"
    plain_noul = {"type": "noul", "instructions": asked}
    if positive is None and set(map(folded, labels)) <= YES_AND_NO.keys():
        return _name(topic, "answer"), plain_noul, {}
    numbers = [int(n) for n in map(folded, labels) if re.fullmatch(r"-?\d{1,9}", n)]
    if positive is None and len(numbers) == len(labels) == 2:
        return _name(topic, "answer"), plain_noul, {"positive": str(max(numbers))}
    if positive is not None or len(labels) == 2:
        return _noul(labels, positive)
    if any(re.fullmatch(r"-?\d+\.\d{3,}", label) for label in labels):
        raise RowProblem(f"{heading!r} holds fractions, and gold is a label. Round them to levels.")
    if len(labels) < 2:
        raise RowProblem(f"{heading!r} has no two labels to tell apart. Add rows with another.")
    is_scale = len(numbers) == len(labels) and max(numbers) - min(numbers) < _MOST_LEVELS
    if is_scale and folded(heading) not in _UNORDERED:
        low, high = min(numbers), max(numbers)
        question = {
            "type": "score",
            "instructions": f"Give the {topic or 'rating'} of this text, from {low} to {high}.",
            "criteria": [f"{level} out of {high}" for level in range(low, high + 1)],
        }
        return _name(topic, "rating"), question, {"first_level": low}
    question = {
        "type": "choice",
        "instructions": f"Which {topic or 'label'} fits this text?",
        "criteria": sorted(labels),
    }
    return _name(topic, "label"), question, {}


def _noul(labels: Counter[str], positive: str | None) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Unless the user names it, yes is the rarer label: that is what people look for."""
    if positive is None:
        plain = [label for label in labels if not re.match(r"(not?|non)_", folded(label))]
        positive = min(sorted(plain or labels, reverse=True), key=labels.__getitem__)
    others = sorted(label for label in labels if folded(label) != folded(positive))
    if len(others) == len(labels):
        raise RowProblem(f"no row has the positive label {positive!r}, only {listing(labels)}.")
    question = {
        "type": "noul",
        "instructions": f"Is this text {positive}?",
        "criteria": {"true": f"It is {positive}.", "false": f"It is not {positive}."},
    }
    # With no `negative` in the draft, the reader asks the user about these labels.
    in_doubt = any(_may_not_mean_no(folded(label), folded(positive)) for label in others)
    negative = {"negative": tuple(others)} if len(others) > 1 and not in_doubt else {}
    return _name(f"is {positive}", "answer"), question, {"positive": positive, **negative}


def _may_not_mean_no(label: str, positive: str) -> bool:
    """A missing label, another word for the positive one, or a misspelling of it."""
    same_answer = label in YES_AND_NO and YES_AND_NO[label] == YES_AND_NO.get(positive)
    misspelt = get_close_matches(label, [positive], cutoff=0.75)
    return label in _NO_LABEL or same_answer or bool(misspelt)


def _name(words: str, otherwise: str) -> str:
    return "_".join(re.findall(r"\w+", words.lower()))[:40] or otherwise


def _shares(labels: Counter[str]) -> str:
    shown = ", ".join(f"{quoted(label)} {count:,}" for label, count in labels.most_common(6))
    return shown + (f" and {len(labels) - 6} more labels" if len(labels) > 6 else "")
