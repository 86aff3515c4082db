"""The words that differ between two wordings."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_MARKS = {"kept": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
_MOST_WORD_PAIRS = 1_000_000
"""Matching is quadratic, so beyond this the commonest words stop anchoring it."""


class Edit(NamedTuple):
    fate: Literal["kept", "removed", "added"]
    text: str

    @property
    def marked(self) -> str:
        return _MARKS[self.fate].format(self.text)


def word_edits(old: str, new: str) -> list[Edit]:
    """The kept and removed pieces spell `old`; the kept and added pieces spell `new`."""
    before, after = (re.findall(r"\w+(?:['’]\w+)*|\s+|.", text) for text in (old, new))
    matcher = SequenceMatcher(
        str.isspace, before, after, autojunk=len(before) * len(after) > _MOST_WORD_PAIRS
    )
    edits: list[Edit] = []
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        left, came = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        if action == "equal":
            edits.append(Edit("kept", left))
        else:
            edits += [Edit("removed", left), Edit("added", came)]
    return [edit for edit in edits if edit.text]
