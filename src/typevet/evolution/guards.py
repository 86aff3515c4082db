"""Reasons to turn a proposal down before any row is judged with it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from typevet.errors import InputError
from typevet.evolution.components import Components, Wording
from typevet.evolution.phrases import asks_for_a_topic
from typevet.prompts.markers import defuse
from typevet.prompts.text_parts import check_plain_text
from typevet.questions.parts import INSTRUCTIONS
from typevet.questions.types import Content

ROOM_TO_GROW = 400
"""Characters that a part may have beyond its seed's."""

_QUOTED_WORDS = 8
_SHORTEST_ROW_THAT_COUNTS = 5
_WORDS_IN_QUOTATION_MARKS = 5
_QUOTATION = re.compile(r'["“]([^"“”]+)["”]')
# In scripts without spaces, each character counts as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")
_PERSONAL = re.compile(
    r"[\w.+-]*@\w[\w.-]*"
    r"|(?:https?://|www\.)\S+"
    r"|\b[\w-]+\.(?:com|org|net|io|biz|info|co\.\w\w)\b"
    r"|\b[\w-]+\.[a-z]{2,}/\S+"
    r"|\+?\d(?:[ ()./\xa0\u2009\u202f\u2010-\u2013-]{0,3}\d){6,}"
    r"|\d{5,}"
)
_DANGLING = re.compile(r"(?:,|\(|\b(?:and|or|the|an|such as))\s*\Z|</?think>")


def state_text(state: Any) -> str:
    """A state's values, without its keys."""
    if isinstance(state, dict | list):
        return "\n".join(map(state_text, state.values() if isinstance(state, dict) else state))
    return str(state)


class Guards:
    def __init__(self, components: Components, states: Iterable[Content]) -> None:
        self._components = components
        self._rows = [_spaced_words(state_text(state)) for state in states]
        self._short_rows = [
            row for row in self._rows if _SHORTEST_ROW_THAT_COUNTS < row.count(" ") <= _QUOTED_WORDS
        ]
        self._all_rows = "\n".join(self._rows)
        self._seed_text = "\n".join(components.seed.values())
        self._seed_words = _spaced_words(self._seed_text)

    def objection(self, parent: Wording, child: Wording) -> str | None:
        """A reason code, or None. What the user's own seed says is never held against a child."""
        for name in self._components.changed(parent, child):
            if name not in self._components.names:
                return "frozen_part"
            if reason := self._object_to(child.get(name, ""), self._components.seed[name]):
                return reason
        if parent.get(INSTRUCTIONS) and not child.get(INSTRUCTIONS, "").strip():
            return "empty"
        if self._has_no_yes(child) and not self._has_no_yes(self._components.seed):
            return "empty"
        try:
            self._components.build(child)
        except ValueError:
            return "template_rule"
        return None

    def _has_no_yes(self, wording: Wording) -> bool:
        is_open = self._components.question.type == "noul" and asks_for_a_topic(
            wording[INSTRUCTIONS]
        )
        return is_open and not wording.get("criteria_true")

    def _object_to(self, text: str, seed: str) -> str | None:
        if text == seed:
            return None
        if len(text) > len(seed) + ROOM_TO_GROW:
            return "too_long"
        if any(detail not in self._seed_text for detail in _PERSONAL.findall(text)):
            return "personal_details"
        if any(quote not in self._seed_words for quote in self._quotes(text)):
            return "copies_a_row"
        if _DANGLING.search(text) and not _DANGLING.search(seed):
            return "truncated"
        added = text.replace(seed, " ") if seed else text
        try:
            check_plain_text("wording", added)
        except InputError:
            return "template_rule"
        return "template_rule" if defuse(added) != added or not _is_printable(added) else None

    def _quotes(self, text: str) -> Iterator[str]:
        marked = [(passage, _WORDS_IN_QUOTATION_MARKS) for passage in _QUOTATION.findall(text)]
        for passage, length in [(text, _QUOTED_WORDS), *marked]:
            words = _spaced_words(passage).split()
            for start in range(len(words) - length + 1):
                run = f" {' '.join(words[start : start + length])} "
                if run in self._all_rows:
                    yield run
        spaced = _spaced_words(text)
        yield from (row for row in self._short_rows if row in spaced)


def _spaced_words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _is_printable(text: str) -> bool:
    """Persian and Indic words are spelt with the two joiners."""
    return re.sub(r"[\s\u200c\u200d]", "", text).isprintable()
