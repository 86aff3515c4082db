"""A row as a user gives it, and as the rest of typevet gets it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from typevet.datasets.cells import folded
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question, QuestionLike

TRAIN, VALIDATION, HELD_OUT = SPLITS = ("train", "validation", "held_out")

_SPLIT_NAMES = {
    **dict.fromkeys((TRAIN, "training"), TRAIN),
    **dict.fromkeys((VALIDATION, "dev", "development", "val", "valid"), VALIDATION),
    **dict.fromkeys((HELD_OUT, "heldout", "hold_out", "holdout", "test", "testing"), HELD_OUT),
}


@lru_cache(maxsize=256)
def split_name(typed: str) -> str:
    """The usual names become ours. Any other is kept as it is."""
    return _SPLIT_NAMES.get(folded(typed.rstrip(".")), typed)


@dataclass(slots=True)
class WordingRow:
    state: Content
    gold: Any = None
    """A label, a level, yes or no, or a mapping of those by question name."""
    record_id: str | None = None
    split: str | None = None
    media: Sequence[str | Path | ImageInput] = ()
    group: str | None = None
    """Rows that must share a split."""
    question: QuestionLike | None = None


@dataclass(slots=True)
class CheckedRow:
    record_id: str
    split: str
    state: Content
    """Empty for a recorded row that has only an id."""
    state_digest: str
    """SHA-256 in hex of the exact state and images, or of the id where there is nothing else."""
    twin_digest: str
    """The same with case and spacing folded: rows that share it are duplicates."""
    questions: Mapping[str, Question]
    """The config's mapping itself, or the row's own question under the name of its type."""
    gold: Mapping[str, int]
    """Position in the question's labels. An unlabelled question is absent."""
    group: str | None = None
    media: tuple[ImageInput, ...] = ()
    recorded: Mapping[str, tuple[float, ...]] | None = None
    """By question, in the order of its labels. Set for the recorded backend only."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The row as the user wrote it, for predictions and slices."""
    own_question: bool = False
