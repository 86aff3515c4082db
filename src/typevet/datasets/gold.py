"""Gold as people write it, read as a position in a question's labels."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from typevet.datasets.cells import as_text, folded
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem, listing, quoted
from typevet.questions.types import Choice, Noul, Question, Score

YES_AND_NO = {
    **dict.fromkeys(("0", "false", "f", "no", "n"), 0),
    **dict.fromkeys(("1", "true", "t", "yes", "y"), 1),
}
_REMEMBERED = 4096


class LabelReader:
    """Reads one question's labels, and afterwards says what the file as a whole leaves in doubt."""

    def __init__(self, name: str, question: Question, columns: Columns) -> None:
        self.name, self.question, self._columns = name, question, columns
        positive = columns.positive
        self._positive = positive.get(name) if isinstance(positive, dict) else positive
        self._seen: dict[str, int | None] = {"": None}
        self._exact: dict[str, int] = {}
        self._numbers: dict[str, int] = {}
        if isinstance(question, Choice):
            self._exact = {label: position for position, label in enumerate(question.labels)}
            self._loose = _unambiguous(self._exact.items())
        elif isinstance(question, Score):
            first = columns.first_level or 0
            self._numbers = {str(first + at): at for at in range(len(question.labels))}
            texts = [*enumerate(question.criteria), *enumerate(question.names or ())]
            named = _unambiguous((text, at) for at, text in texts if isinstance(text, str))
            settled = columns.first_level is not None
            self._loose = named | self._numbers if settled else self._numbers | named
        elif self._positive is None:
            self._loose = YES_AND_NO
        else:
            self._loose = dict.fromkeys(map(folded, columns.negative), 0)
            self._loose[folded(self._positive)] = 1

    def read(self, value: Any) -> int | None:
        """None for an empty cell."""
        text = value if type(value) is str else as_text(value)
        if text in self._seen:
            return self._seen[text]
        position = self._exact.get(text, self._loose.get(folded(text)))
        if position is None and text.strip():
            if not self._the_rest_is_no:
                raise RowProblem(self._unknown(text.strip()))
            position = 0
        if len(self._seen) < _REMEMBERED:
            self._seen[text] = position
        return position

    def read_key(self, key: Any) -> int:
        """The label that a recorded probability is filed under."""
        text = as_text(key)
        own = YES_AND_NO if isinstance(self.question, Noul) else {}
        if isinstance(self.question, Score) and "0" in self._loose and text in self._numbers:
            return self._numbers[text]
        position = self._exact.get(text, self._loose.get(folded(text), own.get(folded(text))))
        if position is None:
            raise RowProblem(
                f"a probability is given for {quoted(text)}, but the labels of {self.name!r} are "
                f"{listing(self.question.labels)}."
            )
        return position

    @property
    def _the_rest_is_no(self) -> bool:
        named_yes = isinstance(self.question, Noul) and self._positive is not None
        return named_yes and not self._columns.negative

    def _unknown(self, text: str) -> str:
        start = f"{quoted(text)} is not a label of {self.name!r}."
        if isinstance(self.question, Score):
            low, *_, high = self._numbers
            return (
                f"{start} Use a level's text or a number from {low} to {high}; if the file counts "
                "from another number, set `first_level` under [columns]."
            )
        if isinstance(self.question, Noul) and self._positive is None:
            return f"{start} Use 1 or 0, yes or no, or name the yes label with --positive."
        labels = list(self._exact) or [str(self._positive), *self._columns.negative]
        nearest = get_close_matches(text[:200], labels, n=1)
        return f"{start} " + (
            f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {listing(labels)}."
        )

    def doubts(self) -> Iterator[str]:
        seen = {folded(text): at for text, at in self._seen.items() if at is not None}
        others = sorted(text for text, at in seen.items() if at == 0)
        if self._the_rest_is_no and others and 1 not in seen.values():
            yield f"no row has the positive label {self._positive!r}, only {listing(others)}."
        elif self._the_rest_is_no and len(others) > 1:
            yield (
                f"besides {self._positive!r} the gold has {listing(others)}. Mend any misspelling; "
                "if they all mean no, list them as `negative` under [columns]."
            )
        # Levels that are called "1" to "5" make the gold 2 either the second level or the third.
        if any(self._numbers.get(text, at) != at for text, at in seen.items()):
            names = {folded(text) for text in self.question.descriptions}
            names.update(map(folded, getattr(self.question, "names", None) or ()))
            if seen.keys() <= self._numbers.keys() or not seen.keys() <= names:
                yield (
                    f"the gold of {self.name!r} could be the levels' names or their positions. "
                    "Set `first_level` under [columns] to the number of the lowest level."
                )


def _unambiguous(labels: Iterable[tuple[str, int]]) -> dict[str, int]:
    positions: dict[str, set[int]] = {}
    for label, position in labels:
        positions.setdefault(folded(label), set()).add(position)
    return {label: found.pop() for label, found in positions.items() if len(found) == 1}
