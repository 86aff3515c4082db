"""Which column is the state, which the gold, and so on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from typevet.datasets.cells import folded
from typevet.datasets.options import Columns
from typevet.datasets.problems import RowProblem, listing

# For each role, the names that claim it, then those that get it if none of the first is there.
USUAL_NAMES: dict[str, tuple[str, str]] = {
    "state": (
        "state text message",
        "body comment content document input prompt query review sentence sms tweet utterance",
    ),
    # Beside "true_label", a "label" is as likely to be some model's answer.
    "gold": ("gold label expected gold_label ground_truth true_label", "category class target"),
    "id": ("record_id id", "row_id uid uuid"),
    "split": ("split", ""),
    "group": ("group", "group_id"),
    "media": ("media", "image image_path images"),
    "probability": ("probability probabilities", "prob probs"),
    "question": ("question", ""),
}
# Texts that are often judged together with another, and never taken for the state unasked.
COMPANIONS = (
    "answer candidate claim completion context contexts evidence hypothesis output passage "
    "premise reply response"
)
_HAVE_FLAGS = ("state", "gold", "id", "split", "group")


@dataclass(frozen=True, slots=True)
class Roles:
    state: tuple[str, ...]
    gold: str | None
    gold_by_question: Mapping[str, str]
    id: str | None
    split: str | None
    group: str | None
    media: str | None
    probability: str | None
    question: str | None

    @property
    def gold_columns(self) -> list[str]:
        return [self.gold] if self.gold else list(self.gold_by_question.values())

    @property
    def read_columns(self) -> list[str]:
        others = (self.id, self.split, self.group, self.media, self.probability, self.question)
        return [*self.state, *self.gold_columns, *filter(None, others)]


def chosen_names(columns: Columns) -> list[str]:
    """The columns that the user asked for by name."""
    gold = columns.gold.values() if isinstance(columns.gold, dict) else [columns.gold]
    others = (columns.id, columns.split, columns.group, columns.media, columns.probability)
    return [name for name in (*columns.state, *gold, *others) if name]


def known_names(columns: Columns) -> set[str]:
    """Folded names by which a header can be told from a title or a row."""
    usual = " ".join(names for tiers in USUAL_NAMES.values() for names in tiers).split()
    return {*usual, *COMPANIONS.split(), *map(folded, chosen_names(columns))}


def find_column(name: str, present: Collection[str]) -> str | None:
    if name in present:
        return name
    found = [column for column in present if folded(column) == folded(name)]
    if len(found) > 1:
        raise RowProblem(f"{listing(found)} could each be the column {name!r}. Rename one.")
    return found[0] if found else None


def candidates(role: str, present: Collection[str], also: Sequence[str] = ()) -> list[str]:
    first, second = USUAL_NAMES[role]
    for names in ({*first.split(), *map(folded, also)}, set(second.split())):
        if found := [column for column in present if folded(column) in names]:
            return found
    return []


def cure(role: str) -> str:
    flag = f"--{role}-column, or " if role in _HAVE_FLAGS else ""
    return f"{flag}`{role}` under [columns] in the config"


def assign_roles(
    present: Collection[str], columns: Columns, questions: Sequence[str], recorded: bool
) -> Roles:
    taken = {find_column(name, present) for name in chosen_names(columns)}
    free = [column for column in present if column not in taken]
    doubts = []

    def one(role: str, chosen: str | None, also: Sequence[str] = ()) -> str | None:
        if chosen is not None:
            return find_column(chosen, present) if chosen else None
        found = candidates(role, free, also)
        if len(found) > 1:
            doubts.append(f"{listing(found)} could each be the {role}. Choose with {cure(role)}.")
        if found:
            free.remove(found[0])
        return found[0] if found else None

    state = [one("state", name) for name in columns.state or [None]]
    gold, by_question = None, {}
    if isinstance(columns.gold, dict):
        by_question = {name: one("gold", column) for name, column in columns.gold.items()}
    elif len(questions) > 1 and columns.gold is None:
        by_question = {name: find_column(name, free) for name in questions}
    if not isinstance(columns.gold, dict) and not any(by_question.values()):
        gold = one("gold", columns.gold, also=questions)
    roles = Roles(
        state=tuple(column for column in state if column),
        gold=gold,
        gold_by_question={name: column for name, column in by_question.items() if column},
        id=one("id", columns.id),
        split=one("split", columns.split),
        group=one("group", columns.group),
        media=one("media", columns.media),
        probability=one("probability", columns.probability) if recorded else None,
        question=one("question", None),
    )
    if not columns.state and roles.state and (rivals := _rivals(roles, free, present)):
        doubts.append(
            f"{listing([*roles.state, *rivals])} could each be the state or a part of it. "
            f"Name one or several with {cure('state')}."
        )
    for column in set(roles.state) & set(roles.gold_columns):
        doubts.append(f"{column!r} holds the gold, so it cannot be part of the state.")
    if columns.gold is None and not roles.gold_columns and len(roles.state) > 1:
        for column in candidates("gold", roles.state, also=questions):
            doubts.append(
                f"by its name {column!r} holds the gold, so it cannot be part of the state. If "
                'the rows have none, set `gold = ""` under [columns].'
            )
    if doubts:
        raise RowProblem(" ".join(doubts))
    return roles


class RoleWatch:
    """Rows of JSON differ in their keys. One that lacks its gold must not borrow another column."""

    def __init__(self) -> None:
        self._taken: dict[str, set[str]] = {role: set() for role in _HAVE_FLAGS}
        self._passed_over: dict[str, set[str]] = {role: set() for role in _HAVE_FLAGS}
        self._without_gold: set[str] = set()

    def see(self, present: Collection[str], roles: Roles) -> None:
        names = set(map(folded, present))
        for role in _HAVE_FLAGS:
            found = roles.state if role == "state" else [getattr(roles, role)]
            if taken := {folded(column) for column in found if column}:
                self._taken[role] |= taken
                self._passed_over[role] |= names - taken
        if not roles.gold_columns:
            self._without_gold |= names

    def doubts(self) -> Iterator[str]:
        for role, taken in self._taken.items():
            for name in sorted(taken & self._passed_over[role]):
                yield (
                    f"{name!r} would be the {role} only in the rows that lack "
                    f"{listing(sorted(taken - {name}))}. Choose one with {cure(role)}."
                )
        strays = sorted(self._without_gold - self._passed_over["gold"])
        for gold in sorted(self._taken["gold"]):
            for name in get_close_matches(gold, strays, cutoff=0.75):
                yield f"some rows have {name!r} in place of the gold, {gold!r}. Give it one name."


def _rivals(roles: Roles, free: Collection[str], present: Collection[str]) -> list[str]:
    """Columns beside a guessed state that the user may well expect the judge to read."""
    if folded(roles.state[0]) != "state":
        names = COMPANIONS.split()
        if folded(roles.state[0]) == "comment":  # beside another text, it may explain the gold
            names += [name for name in map(folded, free) if name.endswith(("_text", "_message"))]
    elif {"gold", "record_id"}.isdisjoint(present):  # not our own format: it may be a US state
        names = USUAL_NAMES["state"][1].split()
    else:
        return []
    return [column for column in free if folded(column) in names]
