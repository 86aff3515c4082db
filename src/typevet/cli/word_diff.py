"""Two wordings as one text, with what left and what came marked."""

from collections.abc import Iterable

from rich.text import Text

from typevet.cli.output import printable
from typevet.receipts.gate.edits import Edit, word_edits

_STYLES = {"kept": "", "removed": "red", "added": "green"}


def word_diff(old: str, new: str) -> Text:
    """Marked as `git diff --word-diff` does, so that it reads without colour too."""
    return styled_edits(word_edits(old, new))


def styled_edits(edits: Iterable[Edit]) -> Text:
    return Text.assemble(*((printable(edit.marked), _STYLES[edit.fate]) for edit in edits))
