"""The data file's rows, as far as a report needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from typevet.backends.registry import RECORDED
from typevet.config.model import Config
from typevet.datasets.loading import RowsLike, load_rows
from typevet.errors import InputError
from typevet.questions.types import Choice, Noul, Question, Score
from typevet.receipts.measuring import Entry
from typevet.receipts.model import Receipt

MOST_CHARACTERS = 4000


class TextRow(NamedTuple):
    record_id: str
    state_digest: str
    twin_digest: str
    group: str | None
    split: str
    text: str
    images: int
    gold: Mapping[str, int]
    """By question. Empty for a row that brings its own."""


@dataclass(frozen=True)
class Texts:
    rows: list[TextRow]
    questions: Mapping[str, Question]
    by_state: dict[str, int]
    """A position in `rows` for each state digest, so an edited row is never taken for the old."""


def load_texts(source: RowsLike, config: Config, receipts: Sequence[Receipt]) -> Texts:
    questions = {
        name: _question(entry, config.questions.get(name))
        for receipt in reversed(receipts)
        for name, entry in receipt.questions.items()
        if not entry.get("per_row")
    }
    # Only recorded rows may come without a state.
    recorded = all(receipt.judge["backend"] == RECORDED for receipt in receipts)
    rows = [
        TextRow(
            row.record_id,
            row.state_digest,
            row.twin_digest,
            row.group,
            row.split,
            _as_text(row.state)[: MOST_CHARACTERS + 1],
            len(row.media),
            {} if row.own_question else row.gold,
        )
        for row in load_rows(
            source, dict(config.questions) | questions, config.columns, recorded=recorded
        )
    ]
    by_state = {row.state_digest: at for at, row in enumerate(rows)}
    tables = (table for receipt in receipts for table in receipt.tables.values())
    if all(by_state.keys().isdisjoint(table.state_digests) for table in tables):
        raise InputError(
            "The data holds none of the rows that were judged. Give the same file, with the same "
            "config or column flags."
        )
    return Texts(rows, questions, by_state)


def _question(entry: Entry, configured: Question | None) -> Question:
    """The config's, which knows what a Score's levels were first called, if it has these labels."""
    labels = entry["labels"]
    if configured and (configured.type, list(configured.labels)) == (entry["type"], labels):
        return configured
    if entry["type"] == "score":
        return Score(criteria=[entry["parts"].get(f"level_{label}", label) for label in labels])
    return Noul() if entry["type"] == "noul" else Choice(criteria=dict.fromkeys(labels))


def _as_text(state: Any) -> str:
    if isinstance(state, dict):
        return "\n".join(f"{key}: {_as_text(value)}" for key, value in state.items())
    return "\n".join(map(_as_text, state)) if isinstance(state, list) else str(state)
