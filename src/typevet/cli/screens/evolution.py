"""The one-screen result of an evolution."""

from collections.abc import Iterator
from typing import Any

import orjson
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from typevet.cli.screens.figures import SideBySide, line, rows_of
from typevet.cli.screens.judgment import heading
from typevet.cli.screens.layout import Screen, stated
from typevet.cli.word_diff import word_diff
from typevet.receipts.findings import Finding, findings
from typevet.receipts.measuring import IMPROVED
from typevet.receipts.model import Receipt


def evolution_screen(receipt: Receipt) -> Screen:
    ((name, table),) = receipt.tables.items()
    changes = list(wording_changes(*(receipt["wordings"][arm] for arm in ("seed", "evolved"))))
    calibratable = "calibrator" not in receipt.questions[name]
    about_the_kept = findings(receipt.metrics[name], calibratable=calibratable)
    return Screen(
        [
            [heading(name, rows_of(len(table), "held-out row"), receipt)],
            changes,
            [SideBySide(receipt["held_out"])],
            map(stated, [_verdict(receipt, reworded=bool(changes)), *about_the_kept]),
        ]
    )


def wording_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[RenderableType]:
    """Each part that differs between two entries of `questions`, as a word diff."""
    was, now = (entry.get("parts", {}) | entry["templates"] for entry in (old, new))
    for part in dict.fromkeys([*was, *now]):
        if was.get(part) != now.get(part):
            yield Text(line(part).plain, "dim")
            yield Padding(word_diff(_text(was.get(part)), _text(now.get(part))), (0, 0, 0, 2))


def _text(content: Any) -> str:
    return content or "" if isinstance(content, str | None) else orjson.dumps(content).decode()


def _verdict(receipt: Receipt, reworded: bool) -> Finding:
    gain = receipt["gain"]
    if failed := max(block["errors"] for block in receipt["held_out"].values()):
        why = f"{rows_of(failed)} could not be judged."
    elif gain["interval"] is None:
        why = "There are too few held-out rows to tell."
    elif not reworded and not gain["reward"]:
        why = "The search found nothing better."
    else:
        low, high = gain["interval"]
        why = f"Held-out reward moved by {gain['reward']:+.4f} "
        why += f"(95% interval {low:+.4f} to {high:+.4f})."
    if receipt["verdict"] == IMPROVED:
        return Finding("good", "Improved.", why)
    return Finding("unsure", "No proven gain.", f"{why} The seed wording stays.")
