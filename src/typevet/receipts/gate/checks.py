"""The verdict rule: one metric against one margin or floor."""

import math
from collections.abc import Collection, Mapping

from typevet.receipts.gate.differences import Paired
from typevet.receipts.gate.result import Check, Verdict
from typevet.receipts.gate.rules import LOWER_IS_BETTER

FALSE_ALARMS = 0.05
"""For a whole diff. Every margin of every question takes an equal share."""
FALSE_PASSES = 0.045
"""For each margin, since a pass needs them all. The bound is approximate and must hold at 95%,
so it aims a little higher."""

_ROUNDING = 1e-12


def check_margins(
    paired: Paired, margins: Mapping[str, float], sharers: int, alarms: Collection[str] = ()
) -> list[Check]:
    """`sharers` is how many margins the whole diff has. `alarms` follow accuracy's rule."""
    return [
        _check_margin(
            paired, metric, margin, FALSE_ALARMS / sharers, metric in ("accuracy", *alarms)
        )
        for metric, margin in margins.items()
    ]


def _check_margin(
    paired: Paired, metric: str, margin: float, alarm: float, only_alarms: bool
) -> Check:
    harm, least, _ = _worsening(paired, metric, alarm)
    *_, most = _worsening(paired, metric, FALSE_PASSES)
    better, worse = ("fell", "rose") if metric in LOWER_IS_BETTER else ("rose", "fell")
    moved = f"{metric} {worse if harm > 0 else better} by {abs(harm):.4f}"
    if abs(harm) < 0.00005:
        moved = f"{metric} held"
    allowed, rows_needed = f"the margin of {margin:g}", None
    if only_alarms:
        # Decisions are too coarse to prove a margin on a few hundred rows, so they only alarm.
        if harm <= margin + _ROUNDING:
            verdict, why = Verdict.PASS, f", within {allowed}" if harm > 0 else ""
        elif least > 0:
            verdict, why = Verdict.REGRESSED, f", beyond chance and {allowed}"
        elif paired.level_moved(metric):
            verdict = Verdict.INCONCLUSIVE
            why = f" under a new level, past {allowed}, though chance can explain it"
            if math.isfinite(most):
                rows_needed = _rows_needed(paired.rows, harm, least, most, margin)
        else:
            verdict, why = Verdict.PASS, ", which chance can explain"
    elif most <= margin + _ROUNDING:
        verdict, why = (
            Verdict.PASS,
            f"; its worst case, {_signed(most, metric)}, is within {allowed}",
        )
    elif least > 0:
        verdict = Verdict.REGRESSED
        why = f", beyond chance; its worst case, {_signed(most, metric)}, is past {allowed}"
    elif math.isinf(most):
        verdict, why = Verdict.INCONCLUSIVE, ", but one row or group bounds nothing"
    else:
        verdict = Verdict.INCONCLUSIVE
        rows_needed = _rows_needed(paired.rows, harm, least, most, margin)
        why = f"; the rows rule out neither no harm nor {_signed(most, metric)}, past {allowed}"
    bounds = (least, most) if math.isfinite(most) else None
    return Check(metric, "margin", margin, verdict, f"{moved}{why}.", bounds, rows_needed)


def _worsening(paired: Paired, metric: str, tail: float) -> tuple[float, float, float]:
    """How much worse the metric got, and bounds that each miss with the chance `tail`."""
    difference, low, high = paired.interval(metric, 1 - 2 * tail)
    return (difference, low, high) if metric in LOWER_IS_BETTER else (-difference, -high, -low)


def _signed(harm: float, metric: str) -> str:
    return f"{harm if metric in LOWER_IS_BETTER else -harm:+.4f}"


def _rows_needed(rows: int, harm: float, least: float, most: float, margin: float) -> int | None:
    """When the nearer bound would cross, if the difference and its spread stayed as they are."""
    shrinks = [
        reach / room
        for reach, room in ((most - harm, margin - harm), (harm - least, harm))
        if room > _ROUNDING
    ]
    if not shrinks:
        return None
    needed = math.floor(rows * min(shrinks) ** 2) + 1
    step = 10 ** max(0, len(str(needed)) - 2)
    return int(math.ceil(needed / step) * step)


def check_floor(metric: str, value: float, floor: float) -> Check:
    """A floor is the worst that a figure may be, so for a loss it is the highest."""
    loss = metric in LOWER_IS_BETTER
    short = (value - floor if loss else floor - value) > _ROUNDING
    demand = f"{'at most' if loss else 'at least'} {floor:g}"
    message = f"{metric} is {value:.4f}, {'but' if short else 'and'} must be {demand}."
    return Check(metric, "floor", floor, Verdict.REGRESSED if short else Verdict.PASS, message)
