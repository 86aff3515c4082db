"""Two wordings as one text, with what left and what came marked."""

from rich.text import Text

from typevet.cli.output import printable
from typevet.receipts.gate.edits import word_edits

_STYLES = {"kept": "", "removed": "red", "added": "green"}


def word_diff(old: str, new: str) -> Text:
    """Marked as `git diff --word-diff` does, so that it reads without colour too."""
    return Text.assemble(
        *((printable(edit.marked), _STYLES[edit.fate]) for edit in word_edits(old, new))
    )
