"""Whether a receipt still describes today's config and rows. No model or server is opened."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from typevet.backends.registry import RECORDED
from typevet.config.model import Config
from typevet.config.reading import ConfigLike, load_config
from typevet.datasets.loading import RowsLike, load_rows
from typevet.datasets.problems import listing
from typevet.datasets.rows import split_name
from typevet.errors import InputError, TextPartsError
from typevet.prompts.text_parts import TextParts
from typevet.receipts.measuring import TUNED_KEYS
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.table import RowTable, objects
from typevet.workflows.judging import windows
from typevet.workflows.provenance import config_entry, moved_settings, state_order
from typevet.workflows.tabulating import Tabulator


@dataclass(frozen=True)
class Change:
    part: Literal["wording", "calibration", "judge", "data"]
    detail: str

    def __str__(self) -> str:
        return f"{self.part}: {self.detail}"


def staleness(
    receipt: Receipt, config: ConfigLike | None = None, rows: RowsLike | None = None
) -> list[Change]:
    """What has moved since the receipt was written; nothing if it is up to date.

    Without `rows`: the config's `data`, else a file of the judged name beside the config or here.
    """
    config = load_config(config, Path(rows) if isinstance(rows, str | Path) else None)
    changes = [*_question_changes(receipt, config)]
    changes += [
        Change("judge", f"`{key}` under [judge] is not what this receipt was judged with.")
        for key in moved_settings(config, receipt.judge, receipt.header.get("run", {}))
    ]
    for key, order in state_order(config).items():
        if receipt.header.get("run", {}).get(key, order) != order:
            changes.append(Change("data", "`state` under [columns] has other columns or order."))
    try:
        changes += _data_changes(receipt, config, _rows(receipt, config) if rows is None else rows)
    except InputError as error:
        if not changes:
            raise
        changes.append(Change("data", f"not compared. {error}"))
    return changes


def _question_changes(receipt: Receipt, config: Config) -> Iterator[Change]:
    asks_only_own = all(entry.get("per_row") for entry in receipt.questions.values())
    if receipt.kind != EVOLUTION and not asks_only_own:
        for name in config.questions:
            if name not in receipt.questions:
                yield Change("wording", f"the question {name!r} is new.")
    for name, then in receipt.questions.items():
        if name not in config.questions and not then.get("per_row"):
            yield Change("wording", f"the question {name!r} is gone.")
            continue
        try:
            recorded = receipt.judge["backend"] == RECORDED
            parts = TextParts() if recorded else config.parts_for(name, receipt.judge["format"])
        except TextPartsError:
            yield Change("wording", f"the text parts of {name!r} are for another format.")
            continue
        was, now = _flat(then), _flat(config_entry(config, name, parts))
        for key in dict.fromkeys([*was, *now]):
            if was.get(key) != now.get(key):
                fate = "is new" if key not in was else "changed" if key in now else "is gone"
                detail = f"`{key}` of {name!r} {fate}."
                yield Change("calibration" if key in TUNED_KEYS else "wording", detail)


def _flat(entry: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: entry[key] for key in ("type", "labels", *TUNED_KEYS) if key in entry}
    return dict(orjson.loads(orjson.dumps(own | entry.get("parts", {}) | entry["templates"])))


def _rows(receipt: Receipt, config: Config) -> Path:
    if config.data:
        return config.data
    name = Path(str(receipt.header.get("run", {}).get("rows_file") or "")).name
    for folder in (config.path.parent if config.path else Path(), Path()):
        if (folder / name).is_file():
            return folder / name
    raise InputError("Cannot find the rows to compare. Pass --rows, or set `data` in the config.")


def _data_changes(receipt: Receipt, config: Config, rows: RowsLike) -> Iterator[Change]:
    recorded, selection = receipt.judge["backend"] == RECORDED, receipt["selection"]
    dataset = load_rows(rows, config.questions, config.columns, recorded=recorded)
    split = selection.get("split")
    if split is not None and split_name(split.strip()) not in dataset.splits:
        yield Change("data", f"no row is in the split {split!r} any more.")
        return
    tabulator = Tabulator(config, selection["slices"])
    for window in windows(dataset.select(split=split, limit=selection.get("limit"))):
        tabulator.add_recorded(window)
    today = tabulator.tables()
    found: dict[str, dict[str, None]] = {}
    for name in dict.fromkeys([*receipt.tables, *today]):
        own = (
            name not in config.questions if name in today else "per_row" in receipt.questions[name]
        )
        if own or (name in config.questions and name in receipt.tables):
            for what, ids in _moved_rows(receipt.tables.get(name), today.get(name), recorded):
                found.setdefault(what, {}).update(dict.fromkeys(ids))
    if receipt.kind == EVOLUTION:  # it holds the held-out rows alone, which it may have re-split
        found = {what: ids for what, ids in found.items() if what not in ("added", "another split")}
    for what, moved in found.items():
        if moved:
            how = what if what in ("added", "removed") else f"with {what}"
            count = f"{len(moved):,} row{'s' * (len(moved) > 1)}"
            yield Change("data", f"{count} {how}: {listing(moved, most=3)}.")


def _moved_rows(
    then: RowTable | None, now: RowTable | None, recorded: bool
) -> Iterator[tuple[str, list[str]]]:
    old, new = (
        {} if t is None else {i: n for n, i in enumerate(t.record_ids)} for t in (then, now)
    )
    yield "added", [record_id for record_id in new if record_id not in old]
    yield "removed", [record_id for record_id in old if record_id not in new]
    shared = [record_id for record_id in old if record_id in new]
    if then is None or now is None or not shared:
        return
    then = then.take(np.array([old[record_id] for record_id in shared]))
    now = now.take(np.array([new[record_id] for record_id in shared]))
    differs = {
        "other text": then.state_digests != now.state_digests,
        "other gold": objects(then.gold_texts()) != objects(now.gold_texts()),
        "another question": then.question_digests != now.question_digests,
        "another split": then.splits != now.splits,
        "another group": then.groups != now.groups,
        "a change in whether the config was fitted on them": then.fitted != now.fitted,
    }
    differs |= {f"another {name!r}": then.slices[name] != now.slices[name] for name in then.slices}
    if recorded and then.probabilities.shape == now.probabilities.shape:
        differs["other probabilities"] = (then.probabilities != now.probabilities).any(axis=1)
    for what, flags in differs.items():
        yield what, then.record_ids[flags].tolist()
