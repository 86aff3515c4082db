"""Which rows a calibration is fitted on, and which rows check it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from typevet.config.model import Fitted
from typevet.datasets.rows import HELD_OUT, TRAIN
from typevet.errors import InputError
from typevet.metrics.tuning import FOLDS
from typevet.metrics.units import units_of

FEWEST_UNITS = 20


class Candidate(NamedTuple):
    """A labelled row without its text. Sorting shuffles them, whatever the file's order."""

    twin_digest: str
    record_id: str
    group: str | None
    split: str
    gold: int


@dataclass(frozen=True)
class Plan:
    fitting: list[Candidate]
    held_out: list[Candidate]
    """Empty when the fitting rows check themselves by cross-fitting."""
    notes: list[str]

    def without(self, record_ids: Collection[str], name: str) -> "Plan":
        fitting, held_out = (
            [row for row in rows if row.record_id not in record_ids]
            for rows in (self.fitting, self.held_out)
        )
        note = f"Left out {len(record_ids):,} rows that could not be judged."
        return _checked(Plan(fitting, held_out, [*self.notes, note]), name)


def plan_rows(
    rows: Sequence[Candidate],
    name: str,
    earlier: Fitted | None,
    *,
    cross_fit: bool,
    limit: int,
    proving: bool = False,
) -> Plan:
    """`proving` is whether the fitting rows must prove a target."""
    if not rows:
        raise InputError(f"No row has gold for {name!r}, and calibration needs labelled rows.")
    rows, notes = sorted(rows), []
    units = dict(zip(rows, units_among(rows), strict=True))
    fitting = [row for row in rows if cross_fit or row.split != HELD_OUT]
    offered = [] if cross_fit else [row for row in rows if row.split == HELD_OUT]

    taken = {units[row] for row in fitting}
    held_out = [
        row
        for row in offered
        if units[row] not in taken and not (earlier and earlier.saw(row.twin_digest, row.group))
    ]
    if len(held_out) < len(offered):
        notes.append(
            f"Left out {len(offered) - len(held_out):,} held-out rows that share a state or group "
            "with another split, or that the config was fitted on."
        )
    if earlier and earlier.evolved:
        # The judge is surer of the rows that gave the wording its words than of any new row.
        fresh = [row for row in fitting if row.split != TRAIN]
        if len(fresh) < len(fitting) and _count_units(fresh) >= FEWEST_UNITS:
            notes.append(
                f"Left out {len(fitting) - len(fresh):,} train rows that the wording evolved on."
            )
            fitting = fresh
        elif any(row.split == TRAIN and earlier.saw(row.twin_digest, row.group) for row in fitting):
            if proving or _count_units(held_out) < FEWEST_UNITS:
                raise InputError(
                    f"The wording of {name!r} evolved on the train rows, so they can prove "
                    f"nothing about it. Add {FEWEST_UNITS} or more validation rows"
                    + (", or use the held-out rows with --cross-fit." if held_out else ".")
                )
            notes.append("With too few others, fitted on train rows that the wording evolved on.")
    for purpose, chosen in (("fit on", fitting), ("check on", held_out)):
        if len(chosen) > limit:
            notes.append(f"Sampled {limit:,} of {len(chosen):,} rows to {purpose}; see --limit.")
    if not cross_fit and not held_out:
        notes.append(f"With no held-out rows, {FOLDS}-fold cross-fitting checks the fit.")
    spare = not cross_fit and len(set(units.values())) >= FEWEST_UNITS > len(taken)
    return _checked(Plan(fitting[:limit], held_out[:limit], notes), name, spare)


def _checked(plan: Plan, name: str, spare: bool = False) -> Plan:
    if (units := _count_units(plan.fitting)) < FEWEST_UNITS:
        raise InputError(
            f"Calibrating {name!r} needs {FEWEST_UNITS} labelled rows that are not held out, and "
            f"has {units} (duplicates and groups count once). Add rows"
            + (", or fit on the held-out rows too with --cross-fit." if spare else ".")
        )
    if len({row.gold for row in plan.fitting}) == 1:
        raise InputError(f"The rows to fit {name!r} on all have one label. Add rows of the others.")
    if plan.held_out and (units := _count_units(plan.held_out)) < FEWEST_UNITS:
        note = f"{units} held-out rows are too few, so {FOLDS}-fold cross-fitting checks the fit."
        return Plan(plan.fitting, [], [*plan.notes, note])
    return plan


def units_among(rows: Sequence[Candidate]) -> list[int]:
    return list(units_of([row.twin_digest for row in rows], [row.group for row in rows]).tolist())


def _count_units(rows: Sequence[Candidate]) -> int:
    return len(set(units_among(rows)))
