"""One question's rows in two receipts, matched by id, and what forbids comparing them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from typevet.metrics.scores import Flags, Ints
from typevet.metrics.units import units_of
from typevet.receipts.gate.result import Problem, Verdict
from typevet.receipts.gate.words import counted, listed
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.table import UNLABELLED, Objects, RowTable, objects

LEAST_OF_BASE = 0.5
LEAST_OF_NEW = 0.2
"""The shares of each side's labelled rows that the other must have too."""

_EVOLUTION_SAMPLE = 5_000
"""An evolution with this many rows holds a sample of a larger split."""


@dataclass(frozen=True, eq=False)
class Pairing:
    name: str
    base: RowTable
    new: RowTable
    """The rows that both have, in order of id."""
    units: Ints
    missing: Objects
    """The ids of base rows that the new receipt should have and lacks."""
    added: int
    labelled: tuple[int, int]
    """On each side, of the rows that the other could have had."""

    @cached_property
    def compared(self) -> Flags:
        return self.base.counted & self.new.counted

    @cached_property
    def relabelled(self) -> Flags:
        """A row that only gained a label is growth."""
        differs = objects(self.base.gold_texts()) != objects(self.new.gold_texts())
        return np.asarray(differs & (self.base.gold != UNLABELLED))

    @cached_property
    def rewritten(self) -> Flags:
        states = self.base.state_digests != self.new.state_digests
        return np.asarray(states | (self.base.question_digests != self.new.question_digests))

    def counts(self) -> dict[str, int]:
        base, new = self.base, self.new
        marks = {
            "compared": self.compared,
            "fitted": base.fitted | new.fitted,
            "unlabelled": (base.gold == UNLABELLED) | (new.gold == UNLABELLED),
            "newly_labelled": (base.gold == UNLABELLED) & (new.gold != UNLABELLED),
            "relabelled": self.relabelled,
            "rewritten": self.rewritten,
            "regrouped": (base.splits != new.splits) | (base.groups != new.groups),
        }
        whole = {"shared": len(base), "added": self.added, "missing": len(self.missing)}
        units = {"units": len(np.unique(self.units[self.compared]))}
        return whole | {key: int(rows.sum()) for key, rows in marks.items()} | units

    def problems(self) -> Iterator[Problem]:
        for code, what, rows in (
            ("gold_changed", "gold", self.relabelled),
            ("text_changed", "text", self.rewritten),
        ):
            if rows.any():
                ids = self.base.record_ids[rows]
                message = (
                    f"The {what} of {counted(len(ids), 'row')} changed under the same id "
                    f"({listed(ids)}). Judge today's rows with the base config for a new baseline."
                )
                yield Problem(code, Verdict.INCOMPARABLE, message, self.name)
        shared = int(((self.base.gold != UNLABELLED) & (self.new.gold != UNLABELLED)).sum())
        of_base, of_new = self.labelled
        if not len(self.base) or shared < max(LEAST_OF_BASE * of_base, LEAST_OF_NEW * of_new):
            message = (
                f"Too little overlap: the receipts share {counted(shared, 'labelled row')}, of "
                f"{of_base:,} in the base and {of_new:,} in the new one. Judge the same rows, "
                "with the same ids, on both sides."
            )
            yield Problem("little_overlap", Verdict.INCOMPARABLE, message, self.name)
        elif len(self.missing):
            message = (
                f"The new receipt is missing {counted(len(self.missing), 'row')} of the base "
                f"({listed(self.missing)}). Judge them too or, if they were removed on purpose, "
                "make a new baseline."
            )
            yield Problem("missing_rows", Verdict.INCOMPLETE, message, self.name)


def pair_rows(base: Receipt, new: Receipt, name: str) -> Pairing:
    before, after = base.tables[name].by_id(), new.tables[name].by_id()
    position = {record_id: at for at, record_id in enumerate(after.record_ids.tolist())}
    partner = np.fromiter(map(position.get, before.record_ids, repeat(-1)), np.int64, len(before))
    in_new, partner = partner >= 0, partner[partner >= 0]
    in_base = np.zeros(len(after), bool)
    in_base[partner] = True
    owed = in_new | _within_reach(before, base, new, name)
    offered = in_base | _within_reach(after, new, base, name)

    units = after.units[partner]
    if (before.groups[in_new] != after.groups[partner]).any():
        units = units_of(units.tolist(), before.units[in_new].astype(str).tolist())
    return Pairing(
        name,
        before.take(in_new),
        after.take(partner),
        units,
        missing=before.record_ids[owed & ~in_new],
        added=int((offered & ~in_base).sum()),
        labelled=(
            int((before.gold[owed] != UNLABELLED).sum()),
            int((after.gold[offered] != UNLABELLED).sum()),
        ),
    )


def _within_reach(table: RowTable, own: Receipt, other: Receipt, name: str) -> Flags:
    """The rows of `table` that `other` would hold, were both made from one file.

    An evolution holds only labelled held-out rows with no duplicate or group in another split.
    """
    if other.kind != EVOLUTION or own.kind == EVOLUTION:
        return np.ones(len(table), bool)
    if len(other.tables[name]) >= _EVOLUTION_SAMPLE:
        return np.zeros(len(table), bool)
    splits = set(other.tables[name].splits)
    elsewhere = np.fromiter((split not in splits for split in table.splits), bool, len(table))
    linked = np.isin(table.units, table.units[elsewhere | table.fitted])
    return np.asarray(~linked & (table.gold != UNLABELLED))
