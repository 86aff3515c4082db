"""What differs between two receipts' inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from typevet.receipts.gate.result import Change, QuestionDiff
from typevet.receipts.measuring import TUNED_KEYS, Entry
from typevet.receipts.model import Receipt

ROW_CHANGES = {
    "added": "added, and not compared",
    "missing": "missing",
    "relabelled": "with other gold",
    "newly_labelled": "newly labelled, and not compared",
    "rewritten": "with other text",
    "regrouped": "in another split or group",
}


def find_changes(
    base: Receipt, new: Receipt, questions: Mapping[str, QuestionDiff]
) -> Iterator[Change]:
    for name, question in questions.items():
        for part in ROW_CHANGES:
            if count := question.rows.get(part):
                yield Change("data", name, part, None, count)
    for name in base.questions | new.questions:
        before, after = base.questions.get(name, {}), new.questions.get(name, {})
        if before and after:
            yield from _entry_changes(name, before, after)
        elif name in questions:
            yield Change("question", name, "type", before.get("type"), after.get("type"))
    for key, *values in _differing(base.judge, new.judge):
        yield Change("format" if key == "format" else "judge", None, key, *values)
    if base.judge == new.judge and not base.has_judge_of(new):
        yield Change("judge", None, "fingerprint", base.fingerprint, new.fingerprint)


def _entry_changes(name: str, before: Entry, after: Entry) -> Iterator[Change]:
    for key, *values in _differing(before, after):
        if key in ("type", "labels"):
            yield Change("question", name, key, *values)
        elif key in ("parts", "templates"):
            for part, *texts in _differing(*(side or {} for side in values)):
                yield Change("wording", name, part, *texts)
        elif key in TUNED_KEYS:
            yield Change("calibration", name, key, *values)


def _differing(base: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key in {**base, **new}:
        if base.get(key) != new.get(key):
            yield key, base.get(key), new.get(key)
