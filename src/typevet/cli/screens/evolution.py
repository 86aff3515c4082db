"""The one-screen result of an evolution."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import orjson
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from typevet.cli.screens.figures import SideBySide, figure, line, plain_table, rows_of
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
            [_views(receipt["views"])] if "views" in receipt.header else [],
            map(stated, [_verdict(receipt, bool(changes)), *_cautions(receipt), *about_the_kept]),
            _effort(receipt),
        ]
    )


def wording_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[RenderableType]:
    """Each part that differs between two entries of `questions`, as a word diff."""
    was, now = (entry.get("parts", {}) | entry["templates"] for entry in (old, new))
    for part in dict.fromkeys([*was, *now]):
        if was.get(part) != now.get(part):
            yield Text(line(part).plain, "dim")
            yield Padding(word_diff(_text(was.get(part)), _text(now.get(part))), (0, 0, 0, 2))


def _views(views: dict[str, Any]) -> RenderableType:
    table = plain_table("", "Seed Brier", "Evolved Brier", "Reward gain", "95% interval")
    for name in ("raw", "calibrated"):
        view, gain = views[name], views[name]["gain"]
        table.add_row(
            name.capitalize(),
            *(figure(view["held_out"][arm]["brier"]) for arm in ("seed", "evolved")),
            figure(gain["reward"]),
            " to ".join(map(figure, gain["interval"] or ())),
        )
    return table


def _cautions(receipt: Receipt) -> Iterator[Finding]:
    views = receipt.header.get("views")
    if views and receipt["verdict"] == IMPROVED:
        if views["calibrated"]["verdict"] == IMPROVED:
            yield Finding("good", "More than a shift.", "It also wins when both are calibrated.")
        else:
            why = "With both calibrated no gain is proven, so `typevet calibrate` may do as well."
            yield Finding("unsure", "Perhaps only a shift.", why)
    elif (
        views
        and "search" in receipt.header
        and views[receipt["search"]["objective"]]["verdict"] == IMPROVED
    ):
        why = "It must also beat the config as it runs today, and does not."
        yield Finding("unsure", "Better only than the seed treated alike.", why)
    if (looks := receipt.header.get("held_out_looks", 1)) > 1:
        yield Finding(
            "unsure",
            f"These held-out rows have now tested {looks} winners.",
            "If you keep the best of them, confirm it on fresh rows.",
        )


def _effort(receipt: Receipt) -> Iterator[Text]:
    if history := receipt.header.get("history"):
        fates = Counter(entry["fate"] for entry in history)
        yield Text(
            f"{rows_of(len(history) - 1, 'proposal')}: {fates['accepted']} accepted, "
            f"{fates['lost']} lost, {fates['rejected']} rejected unscored. "
            f"The search judged {rows_of(receipt['judged_rows'])}.",
            "dim",
        )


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
        why += f"(95% interval {low:+.4f} to {high:+.4f})"
        why += ", against the seed fitted as the winner is." if "against" in gain else "."
    if receipt["verdict"] == IMPROVED:
        return Finding("good", "Improved.", why)
    return Finding("unsure", "No proven gain.", f"{why} The seed wording stays.")
