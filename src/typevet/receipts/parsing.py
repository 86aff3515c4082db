"""From a receipt's JSON to a `Receipt`. Whatever its shape is wrong in is named and refused."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from typevet.backends import fingerprints
from typevet.errors import InputError
from typevet.receipts.model import EVOLUTION, KINDS, SCHEMA, Receipt
from typevet.receipts.parsing_rows import are_labels, parse_table
from typevet.receipts.table import ARMS

MIGRATIONS: tuple[Callable[[dict[str, Any]], dict[str, Any]], ...] = ()
"""In order: the first turns a schema 1 document into schema 2, and so on up to `SCHEMA`."""

_TYPES = ("noul", "choice", "score")
_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}
_MAX_HEADER_DEPTH = 100


def parse_receipt(document: Any) -> Receipt:
    """Checks the shape only. `verify` checks the digests and figures."""
    if not isinstance(document, dict) or type(document.get("schema")) is not int:
        raise InputError("it has no `schema` number")
    if document["schema"] > SCHEMA:
        raise InputError(
            f"it has schema {document['schema']}, from a newer typevet, and this one reads up to "
            f"{SCHEMA}. Upgrade typevet"
        )
    if document["schema"] < 1:
        raise InputError(f"there is no schema {document['schema']}")
    for migrate in MIGRATIONS[document["schema"] - 1 :]:
        document = migrate(document)
    header = {key: value for key, value in document.items() if key != "rows"}
    _check_header(header)

    by_question: dict[str, list[dict[str, Any]]] = {name: [] for name in header["questions"]}
    for number, row in enumerate(_field(document, "rows", list), start=1):
        try:
            by_question[row["question"]].append(row)
        except (KeyError, TypeError):
            raise InputError(f"row {number} names none of the receipt's questions") from None
    slices, arms = header["selection"]["slices"], ARMS if header["kind"] == EVOLUTION else ()
    tables = {
        name: parse_table(rows, name, header["questions"][name], slices, arms)
        for name, rows in by_question.items()
    }
    return Receipt(header, tables)


def _field(holder: Mapping[str, Any], key: str, kind: type, place: str = "") -> Any:
    if type(holder.get(key)) is not kind:
        raise InputError(f"`{place}{key}` is missing or not {_NAMES[kind]}")
    return holder[key]


def _check_header(header: dict[str, Any]) -> None:
    _check_depth(header)
    if header.get("kind") not in KINDS:
        raise InputError(f"`kind` is not {' or '.join(KINDS)}")
    _field(header, "digest", str)
    for key in ("data", "wording", "judge"):
        _field(_field(header, "digests", dict), key, str, "digests.")
    for key in ("backend", "model", "format"):
        _field(_field(header, "judge", dict), key, str, "judge.")
    if "fingerprint" in header and not re.match(fingerprints.WRITTEN, str(header["fingerprint"])):
        raise InputError("`fingerprint` is not a fingerprint")
    _check_selection(_field(header, "selection", dict))
    questions = _field(header, "questions", dict)
    if not questions or questions.keys() != _field(header, "metrics", dict).keys():
        raise InputError("`questions` and `metrics` must name the same questions, one at least")
    for name in questions:
        _check_entry(_field(questions, name, dict, "questions."), f"questions.{name}.")
        _field(header["metrics"], name, dict, "metrics.")
    run = _field({"run": {}} | header, "run", dict)
    for key in ("settings", "config_settings"):
        _field({key: {}} | run, key, dict, "run.")
    if header["kind"] == EVOLUTION:
        _check_evolution(header)


def _check_depth(header: dict[str, Any]) -> None:
    level: list[Any] = [header]
    for _ in range(_MAX_HEADER_DEPTH):
        inside = (value.values() if isinstance(value, dict) else value for value in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise InputError(f"its header is nested more than {_MAX_HEADER_DEPTH} deep")


def _check_selection(selection: dict[str, Any]) -> None:
    columns = _field(selection, "slices", list, "selection.")
    if not (
        all(isinstance(column, str) for column in columns)
        and isinstance(selection.get("split"), str | None)
        and isinstance(selection.get("limit"), int | None)
    ):
        raise InputError("`selection` is not a split name, a limit and a list of columns")


def _check_entry(entry: dict[str, Any], place: str) -> None:
    if entry.get("type") not in _TYPES:
        raise InputError(f"`{place}type` is not {', '.join(_TYPES[:-1])} or {_TYPES[-1]}")
    _field(entry, "templates", dict, place)
    if "per_row" in entry:
        if entry["per_row"] is not True or entry.keys() & {"parts", "labels"}:
            raise InputError(f"`{place}per_row` must be true, with no `parts` or `labels`")
    else:
        _field(entry, "parts", dict, place)
        if not are_labels(entry.get("labels"), entry["type"]):
            raise InputError(f"`{place}labels` are not the labels of a {entry['type']}")
    for key in ("threshold", "abstain_below"):
        if key in entry and not (type(entry[key]) in (int, float) and 0 <= entry[key] <= 1):
            raise InputError(f"`{place}{key}` is not a number from 0 to 1")
    if "calibrator" in entry:
        from pydantic import ValidationError

        from typevet.metrics.calibrators import Calibrator

        try:
            calibrator = Calibrator.model_validate(entry["calibrator"])
        except ValidationError:
            raise InputError(f"`{place}calibrator` is not a calibrator") from None
        if entry.get("per_row") or not calibrator.fits(len(entry["labels"])):
            raise InputError(f"`{place}calibrator` is for other labels")


def _check_evolution(header: dict[str, Any]) -> None:
    kept, *others = header["questions"].values()
    if others or kept.get("per_row"):
        raise InputError("an evolution receipt has exactly one question")
    _field(header, "verdict", str)
    _field(header, "gain", dict)
    wordings = _field(header, "wordings", dict)
    for name in dict.fromkeys([*ARMS, *wordings]):
        entry = _field(wordings, name, dict, "wordings.")
        _check_entry(entry, f"wordings.{name}.")
        if (entry["type"], entry.get("labels")) != (kept["type"], kept["labels"]):
            raise InputError(f"`wordings.{name}` has other labels than the question")
    for arm in ARMS:
        _field(_field(header, "held_out", dict), arm, dict, "held_out.")
        if "views" in header:
            view = _field(_field(header, "views", dict), "calibrated", dict, "views.")
            calibrator = _field(view, "calibrators", dict, "views.calibrated.").get(arm)
            _check_entry(wordings[arm] | {"calibrator": calibrator}, f"views.calibrated.{arm} ")
    _field({"held_out_looks": 1} | header, "held_out_looks", int)
