"""An evolution receipt's history: the wordings that won in turn, and those that did not."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from typevet.receipts.findings import Finding
from typevet.receipts.gate.edits import Edit, word_edits
from typevet.receipts.measuring import IMPROVED
from typevet.receipts.model import Receipt


@dataclass(frozen=True)
class Step:
    number: int
    """Zero for the seed."""
    edit: str
    judged_rows: int
    score: float
    changes: dict[str, list[Edit]]
    """By part, against its parent. The seed has every part, all kept."""
    final: bool
    """Whether this is the wording that went on to the held-out rows."""


@dataclass(frozen=True)
class Lineage:
    steps: list[Step]
    losers: list[tuple[int, float]]
    """The rows judged so far and the score, of each wording that lost its race."""
    fates: Counter[str]
    rejections: Counter[str]
    judged_rows: int


def lineage_of(receipt: Receipt) -> Lineage | None:
    history: list[dict[str, Any]] = receipt.header.get("history", [])
    winners = {entry["digest"]: entry for entry in history if "parts" in entry}
    if not winners:
        return None
    final = _with_text(receipt.header.get("evolved_parts", {}))
    steps = []
    for number, entry in enumerate(winners.values()):
        before, after = winners.get(entry["parent"], entry)["parts"], entry["parts"]
        changes = {
            part: word_edits(before.get(part, ""), after.get(part, ""))
            for part in entry["changed"] or _with_text(after)
        }
        is_final = _with_text(after) == final
        step = Step(number, entry["edit"], entry["judged_rows"], entry["score"], changes, is_final)
        steps.append(step)
    lost = (entry for entry in history if entry["fate"] == "lost" and entry["score"] is not None)
    return Lineage(
        steps,
        [(entry["judged_rows"], entry["score"]) for entry in lost],
        Counter(entry["fate"] for entry in history[1:]),
        Counter(entry["reason"] for entry in history if entry["fate"] == "rejected"),
        max(entry["judged_rows"] for entry in history),
    )


def _with_text(parts: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in parts.items() if text}


def evolution_finding(receipt: Receipt) -> Finding:
    seed, evolved = (receipt["held_out"][arm] for arm in ("seed", "evolved"))
    loss, title = ("rps", "RPS") if "rps" in seed else ("brier", "Brier")
    evidence = ""
    if interval := receipt["gain"]["interval"]:
        evidence = (
            f"On {evolved['rows']:,} held-out rows {title} went from {seed[loss]:.3f} to "
            f"{evolved[loss]:.3f}, a gain of {receipt['gain']['reward']:z.3f} (95% interval "
            f"{interval[0]:z.3f} to {interval[1]:z.3f})."
        )
    if receipt["wordings"]["seed"] == receipt["wordings"]["evolved"]:
        evidence = "The search found nothing better."
    if receipt["verdict"] == IMPROVED:
        return Finding("good", "The evolved wording is better.", evidence)
    return Finding("unsure", "No gain is proven, so the seed wording stays.", evidence)
