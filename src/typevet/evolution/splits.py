"""Three sets of rows that share no state and no group."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from typevet.config.model import Config
from typevet.datasets.rows import HELD_OUT, SPLITS, TRAIN, VALIDATION, CheckedRow
from typevet.errors import InputError

FEWEST_ROWS = {TRAIN: 10, VALIDATION: 15, HELD_OUT: 20}
MOST_ROWS = 5_000
"""Of each split. More would cost time and change no decision."""


@dataclass(frozen=True)
class Splits:
    """Each in an order that depends on its states alone."""

    train: list[CheckedRow]
    validation: list[CheckedRow]
    held_out: list[CheckedRow]

    def sizes(self) -> dict[str, int]:
        return {split: len(getattr(self, split)) for split in SPLITS}


def split_rows(
    rows: Iterable[CheckedRow], config: Config, name: str, note: Callable[[str], None]
) -> Splits:
    """`rows` is read twice, so that only the chosen ones stay in memory."""
    fitted = config.tuning(name).fitted
    links = _Links()
    given: dict[str, tuple[str, str]] = {}
    skipped = 0
    for row in rows:
        if row.split in SPLITS and name in row.gold and row.questions is config.questions:
            seen = row.split == HELD_OUT and fitted and fitted.saw(row.twin_digest, row.group)
            given[row.record_id] = (links.add(row), row.split)
            links.claim(row.twin_digest, VALIDATION if seen else row.split)
        else:
            skipped += 1
    placed = {record: links.split_of(twin) for record, (twin, _) in given.items()}
    moved = sum(placed[record] != split for record, (_, split) in given.items())
    if skipped:
        note(
            f"Left out {skipped:,} rows with no gold for {name}, another split name or their own "
            "question."
        )
    if moved:
        note(
            f"Moved {moved:,} rows to an earlier split, because they share a state or group "
            "with one there, or the config was fitted on them."
        )
    if all(split != VALIDATION for _, split in given.values()) and TRAIN in placed.values():
        note("There is no validation split, so half of train serves as one.")
        for record, (twin, _) in given.items():
            if placed[record] == TRAIN and _rank(links.root(twin))[0] % 2:
                placed[record] = VALIDATION
    _require_enough(Counter(s for _, s in {(links.root(given[r][0]), placed[r]) for r in placed}))

    chosen: dict[str, int] = {}
    for split in SPLITS:
        members = sorted((_rank(given[r][0]), r) for r in placed if placed[r] == split)
        if len(members) > MOST_ROWS:
            note(f"Using a sample of {MOST_ROWS:,} of the {len(members):,} {split} rows.")
        chosen |= {record: place for place, (_, record) in enumerate(members[:MOST_ROWS])}
    kept = [replace(row, split=placed[row.record_id]) for row in rows if row.record_id in chosen]
    kept.sort(key=lambda row: chosen[row.record_id])
    for split in (VALIDATION, HELD_OUT):
        if len({row.gold[name] for row in kept if row.split == split}) == 1:
            raise InputError(
                f"The {split} rows all have one label, so wording that always gives it would "
                "win. Add rows of the others."
            )
    return Splits(*([row for row in kept if row.split == split] for split in SPLITS))


def _require_enough(units: Counter[str]) -> None:
    short = [
        f"{split} has {units[split]} of the {fewest} needed"
        for split, fewest in FEWEST_ROWS.items()
        if units[split] < fewest
    ]
    if short:
        raise InputError(
            f"Too few labelled rows to prove a gain: {'; '.join(short)} (duplicates and groups "
            "count once). Add rows, or drop the split column to have splits derived."
        )


def _rank(key: str) -> bytes:
    return hashlib.sha256(f"evolve:{key}".encode()).digest()


class _Links:
    """Rows joined by a shared state or group. They all go to the earliest split among them."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}
        self._earliest: dict[str, int] = {}

    def root(self, key: str) -> str:
        while (parent := self._parent.setdefault(key, key)) != key:
            self._parent[key] = key = self._parent[parent]
        return key

    def add(self, row: CheckedRow) -> str:
        if row.group is not None:
            first, last = sorted([self.root(row.twin_digest), self.root(f"group:{row.group}")])
            self._parent[last] = first
            if last in self._earliest:
                self.claim(first, SPLITS[self._earliest[last]])
        return row.twin_digest

    def claim(self, key: str, split: str) -> None:
        root = self.root(key)
        self._earliest[root] = min(self._earliest.get(root, len(SPLITS)), SPLITS.index(split))

    def split_of(self, key: str) -> str:
        return SPLITS[self._earliest[self.root(key)]]
