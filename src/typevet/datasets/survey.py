"""What each column of an unknown file holds, and from that, which to judge and which is gold."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from typevet.datasets.cells import as_text, folded, plain, unpacked
from typevet.datasets.gold import YES_AND_NO
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem, listing
from typevet.datasets.roles import COMPANIONS, USUAL_NAMES, candidates, cure, find_column
from typevet.questions.types import MAX_OPTIONS

_SAMPLED_ROWS = 1000
_LONGEST_LABEL = 200
_NOTES = {"comment", "explanation", "justification", "note", "rationale", "reason", "reasoning"}
_GUESS_WORDS = {"auto", "guess", "llm", "model", "pred", "predicted", "prediction", "suggested"}
_OTHER_ROLES = ("id", "split", "group", "media", "probability")
_LABEL_WORDS = {"answer", "intent", "label", "rating", "sentiment", "stars", "topic", "verdict"}


@dataclass
class Column:
    filled: int = 0
    characters: int = 0
    with_spaces: int = 0
    objects: int = 0
    values: Counter[str] = field(default_factory=Counter)
    """As typed. It stops growing once there are too many to be labels."""
    parts: dict[str, "Column"] = field(default_factory=dict)
    """For a gold that is a mapping by question."""

    def add(self, value: Any, depth: int = 0) -> None:
        value = unpacked(value) if type(value) is str and value[:1] == "{" else plain(value)
        if isinstance(value, Mapping | list | tuple | bytes | set):
            self.objects += 1
            if isinstance(value, Mapping) and not depth and len(self.parts) < MAX_OPTIONS:
                for name, part in value.items():
                    self.parts.setdefault(str(name), Column()).add(part, depth + 1)
            value = repr(value)
        if text := as_text(value):
            self.filled += 1
            self.characters += len(text)
            self.with_spaces += " " in text or not text.isascii()
            if len(self.values) <= 4 * MAX_OPTIONS:
                self.values[text[: _LONGEST_LABEL + 1]] += 1

    def labels(self) -> Counter[str]:
        """Values that differ in case, spacing or a full stop are one, as most often spelt."""
        spellings: dict[str, str] = {}
        labels: Counter[str] = Counter()
        for text, count in self.values.most_common():
            labels[spellings.setdefault(folded(text).rstrip(".") or text, text)] += count
        return labels

    @property
    def may_be_gold(self) -> bool:
        count = len(self.labels())
        short = all(len(text) <= _LONGEST_LABEL for text in self.values)
        return short and not self.objects and 2 <= count <= min(MAX_OPTIONS, self.filled * 2 / 3)

    @property
    def may_be_state(self) -> bool:
        return 2 * (self.with_spaces + self.objects) > self.filled and not self.may_be_gold


class Survey:
    def __init__(self) -> None:
        self.rows = 0
        self.in_text_file = False
        self.columns: dict[str, Column] = {}
        self._sample: list[dict[str, str]] = []

    def read(self, records: Iterable[tuple[int, dict[str, Any]]]) -> None:
        for _, record in records:
            self.rows += 1
            for name, value in record.items():
                if name not in self.columns:
                    self.columns[name] = Column()
                self.columns[name].add(value)
            if self.rows <= _SAMPLED_ROWS:
                self._sample.append({k: folded(str(v)[:_LONGEST_LABEL]) for k, v in record.items()})

    def header_is_a_row(self) -> bool:
        for name, column in self.columns.items():
            labels = set(map(folded, column.values)) if column.may_be_gold else set()
            yes_or_no = bool(labels) and {folded(name), *labels} <= YES_AND_NO.keys() - {"y", "n"}
            if folded(name) in labels or yes_or_no:
                return True
        return False

    def has_own_questions(self) -> bool:
        found = candidates("question", self.columns)
        return bool(found) and "type" in self.columns[found[0]].parts

    def gold_column(self, chosen: Columns) -> str:
        """Empty for rows that have no labels."""
        if isinstance(chosen.gold, str):
            return chosen.gold and self._named(chosen.gold)
        free = self._free(chosen)
        found = candidates("gold", free)
        if not found:
            few = [name for name in free if self.columns[name].may_be_gold]
            if isinstance(chosen.positive, str):
                yes = folded(chosen.positive)
                few = [name for name in free if yes in map(folded, self.columns[name].values)]
            given = [name for name in few if not _words(name) & _GUESS_WORDS]
            found = [name for name in given if _words(name) & _LABEL_WORDS] or few
        if len(found) == 1 and all(map(str.isdigit, self.columns[found[0]].values)):
            names = [name for name in free if "label" in _words(name) and name not in found]
            found += [name for name in names if self._mirror(name, found[0])]
        if len(found) > 1 and all(self._mirror(found[0], other) for other in found[1:]):
            return max(found, key=lambda name: self.columns[name].characters)
        if len(found) > 1:
            raise RowProblem(f"{listing(found)} could each be the gold. Choose with --gold-column.")
        # Without a known name, nothing shows that the first line is a header and not a row.
        if not found and (chosen.positive or not (chosen.state or candidates("state", free))):
            raise RowProblem(
                f"none of {listing(self.columns)} looks like labels. Name one with --gold-column, "
                "or for rows that have none, name the text with --state-column."
            )
        return found[0] if found else ""

    def state_columns(self, chosen: Columns, gold: str) -> list[str]:
        if chosen.state:
            return [self._named(name) for name in chosen.state]
        free = [name for name in self._free(chosen) if name != gold]
        free = [name for name in free if not (gold and self._tells(name, gold))]
        texts = [name for name in free if self.columns[name].may_be_state]
        known = candidates("state", texts) or candidates("state", free)
        if known and folded(known[0]) == "state" and self.columns[known[0]].may_be_state:
            return known[:1]
        if len(known) > 1:
            known = [name for name in known if not _words(name) & _NOTES] or known
        plain_texts = [name for name in texts if not _words(name) & _NOTES]
        if plain_texts and len(known) == 1 and _words(known[0]) & _NOTES:
            known += plain_texts  # a comment beside another text may explain the gold
        together = {"question", *COMPANIONS.split()}
        companions = [name for name in texts if folded(name) in together]
        if len(known) <= 1 and (known or companions):
            return [name for name in free if name in known or name in companions]
        found = known or plain_texts or free
        if len(found) != 1:
            raise RowProblem(
                f"{listing(found or self.columns)} could each be the text to judge. Name one or "
                f"several with {cure('state')}."
            )
        return found

    def unread_columns(self, chosen: Columns, read: list[str]) -> list[str]:
        return [name for name in self._free(chosen) if name not in read]

    def repeated_id(self) -> str | None:
        found = candidates("id", self.columns)
        repeats = found and max(self.columns[found[0]].values.values(), default=0) > 1
        return found[0] if repeats else None

    def _free(self, chosen: Columns) -> list[str]:
        taken = {find_column(name, self.columns) for name in chosen.state}
        for role in _OTHER_ROLES:
            name = getattr(chosen, role)
            taken.update([self._named(name)] if name else candidates(role, self.columns))
        return [
            name for name, column in self.columns.items() if column.filled and name not in taken
        ]

    def _named(self, name: str) -> str:
        if found := find_column(name, self.columns):
            return found
        raise RowProblem(f"there is no column {name!r}. The rows have {listing(self.columns)}.")

    def _pairs(self, one: str, other: str) -> set[tuple[str, str]]:
        return {(row[one], row[other]) for row in self._sample if row.get(one) and row.get(other)}

    def _mirror(self, one: str, other: str) -> bool:
        """Whether two columns are one label in two spellings, such as a number and its name."""
        return self._tells(one, other) and self._tells(other, one)

    def _tells(self, name: str, gold: str) -> bool:
        pairs = self._pairs(name, gold)
        is_text = folded(name) in USUAL_NAMES["state"][0].split()
        return not is_text and self.columns[name].may_be_gold and len(dict(pairs)) == len(pairs)


def _words(name: str) -> set[str]:
    words = folded(name).split("_")
    return {*words, *(word.removesuffix("s") for word in words)}
