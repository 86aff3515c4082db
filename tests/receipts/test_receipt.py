"""The file: its schema, its digests, and that no edit goes unnoticed."""

import csv
import hashlib
import json
import struct
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tests.judged import (
    CONFIG,
    SCHEMA,
    SPAM,
    eventful_receipt,
    evolved_receipt,
    recorded_receipt,
    recorded_rows,
    write_rows,
)
from typevet.errors import InputError, StorageError
from typevet.receipts.evolution import evolution_receipt
from typevet.receipts.files import load_receipt
from typevet.receipts.measuring import measure_views
from typevet.receipts.model import Receipt
from typevet.receipts.parsing import parse_receipt
from typevet.receipts.table import ARMS
from typevet.receipts.verify import verify

MAKERS = [recorded_receipt, eventful_receipt, evolved_receipt]


@cache
def _text(maker):
    return maker().to_json()


def document(maker):
    return json.loads(_text(maker))


def places(value, path=()):
    inside = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value) if isinstance(value, list) else inside:
        yield (*path, key)
        yield from places(item, (*path, key))


def is_refused(edited):
    try:
        return bool(verify(parse_receipt(edited)))
    except InputError:
        return True


@pytest.mark.parametrize("maker", MAKERS)
def test_a_receipt_follows_the_schema_and_comes_back_the_same(maker):
    Draft202012Validator.check_schema(SCHEMA)
    path = maker().save("receipt.json")
    Draft202012Validator(SCHEMA).validate(json.loads(path.read_text()))
    again = load_receipt(path)
    assert verify(again) == []
    assert again.to_json() == path.read_text()


@pytest.mark.parametrize(
    "path", [("digest",), ("verdict",), ("rows", 0, "seed_probabilities"), ("rows", 0, "gold")]
)
def test_the_schema_refuses_a_receipt_with_a_part_missing(path):
    edited = document(evolved_receipt)
    del reduce(getitem, path[:-1], edited)[path[-1]]
    assert not Draft202012Validator(SCHEMA).is_valid(edited)


def test_rows_are_one_a_line_and_hold_no_text_or_message():
    text = _text(eventful_receipt)
    assert sum('"record_id"' in line for line in text.splitlines()) == 15 * 3 + 3
    assert not any(word in text for word in ("note", "broken", "choked", "no gold"))


def test_digests_ignore_row_order_and_file_type():
    rows = recorded_rows()
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    Path("rows.json").write_text(json.dumps(rows[7:] + rows[:7]))
    sources = [rows, iter(rows[::-1]), write_rows(rows), "rows.csv", "rows.json"]
    receipts = [recorded_receipt(source) for source in sources]
    assert len({(r.digest, *r.digests.values()) for r in receipts}) == 1


def test_each_digest_moves_with_its_own_input_alone():
    rows, base = recorded_rows(), recorded_receipt()

    def moved(receipt):
        assert receipt.digest != base.digest
        return {key for key, value in receipt.digests.items() if base.digests.get(key) != value}

    def asking(**changes):
        return recorded_receipt(rows, {"questions": {"spam": SPAM | changes}})

    for change in ({"label": 1 - rows[0]["label"]}, {"text": "x"}, {"id": "x"}, {"group": "g"}):
        assert moved(recorded_receipt([rows[0] | change, *rows[1:]])) == {"data"}
    assert moved(recorded_receipt([rows[0] | {"probability": 0.5}, *rows[1:]])) == set()
    assert moved(asking(instructions="Spam?")) == {"wording"}
    assert moved(asking(threshold=0.3)) == {"calibration"}
    assert moved(recorded_receipt(model="other")) == {"judge"}


def test_the_digests_are_the_documented_encoding():
    def texts(values):
        lengths = struct.pack(f"<{len(values) + 1}I", len(values), *map(len, values))
        return lengths + "".join(values).encode()

    def numbers(values):
        return struct.pack(f"<{len(values)}d", *values)

    def digest(*parts):
        return f"sha256:{hashlib.sha256(b''.join(parts)).hexdigest()}"

    given_rows = [row | {"id": f"é{row['id']}"} for row in recorded_rows()]
    found = json.loads(recorded_receipt(given_rows).to_json())
    rows = sorted(found["rows"], key=lambda row: row["record_id"])
    for row in rows:
        row["gold"] = ["false", "true"][int(row["gold"])]
    keys = ("record_id", "gold", "state_digest", "question_digest", "split", "group")
    data = digest(texts(["spam"]), *(texts([row.get(key, "") for row in rows]) for key in keys))
    assert found["digests"]["data"] == data

    zeros, missing, empty = numbers([0] * 60), numbers([-1] * 60), texts([""] * 60)
    lists = zeros + texts(["false", "true"]) + zeros + texts([])
    shares = numbers([share for row in rows for share in row["probabilities"].values()])
    found["rows"] = [data, digest(lists, empty, empty, shares, zeros, missing, missing)]
    del found["run"]
    assert found.pop("digest") == digest(rfc8785.dumps(found))


@pytest.mark.parametrize("name", ["judgment", "evolution"])
def test_a_stored_schema_1_receipt_still_verifies(name):
    assert verify(load_receipt(Path(__file__).parent / f"schema_1_{name}.json")) == []


def test_reformatting_and_reordering_are_not_edits():
    edited = document(eventful_receipt)
    edited["rows"].reverse()
    edited["run"]["seconds"] = 99
    Path("r.json").write_text(json.dumps(edited, sort_keys=True, indent=4), encoding="utf-16")
    assert verify(load_receipt("r.json")) == []


@pytest.mark.parametrize("maker", [eventful_receipt, evolved_receipt])
def test_any_changed_or_removed_value_is_noticed(maker):
    original = document(maker)
    del original["run"]
    kinds = {(p[0], p[-1]) if p[0] != "rows" else p[2:]: p for p in places(original)}
    for *path, key in kinds.values():
        edited = deepcopy(original)
        holder = reduce(getitem, path, edited)
        value = holder[key]
        if isinstance(value, bool):
            holder[key] = not value
        elif isinstance(value, int | float | str):
            holder[key] += "x" if isinstance(value, str) else 1e-12 if value % 1 else 1
        elif value is None:
            holder[key] = "1"
        else:
            del holder[key]
        assert is_refused(edited), (*path, key)


def test_a_flattering_figure_is_named_even_after_resealing():
    from typevet.receipts.sealing import seal

    receipt = recorded_receipt()
    receipt.header["metrics"]["spam"]["accuracy"] = 0.99
    tables = {"spam": receipt.tables["spam"].by_id()}
    receipt.header["digest"] = seal(receipt.header, tables, receipt.digests["data"])
    (problem,) = verify(receipt)
    assert problem.startswith("`metrics.spam.accuracy` is 0.99, but the rows give 0.")


junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["", "spam", "noul", "choice", "evolution", "true", "1", 0, 1, 2, 0.5]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["true", "false", "method", "type"]), inner, max_size=3)
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.sampled_from(MAKERS[1:]), st.randoms(use_true_random=True), junk)
def test_junk_anywhere_is_refused_or_changes_nothing(maker, draw, value):
    edited = document(maker)
    top = draw.choice([*edited, "rows", "rows", "questions", "questions"])
    *path, key = draw.choice([(top,), *places(edited[top], (top,))])
    reduce(getitem, path, edited)[key] = value
    if not is_refused(edited):
        receipt = parse_receipt(edited)
        assert Receipt.sealed(receipt.header, receipt.tables).metrics == document(maker)["metrics"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not whole JSON"),
        (b'{"schema": 1, "rows": [', "not whole JSON"),
        (b"\xff\x00\x01\x80\x81", "not whole JSON"),
        (b"[" * 100_000, "not whole JSON"),
        (b'{"schema": NaN}', "not whole JSON"),
        (b"[]", "no `schema` number"),
        (b'{"schema": 2}', "Upgrade typevet"),
        (b'{"schema": 1, "a": ' + b"[" * 500 + b"]" * 500 + b"}", "nested"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_receipt_gets_its_cause(content, cause):
    Path("r.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_receipt("r.json")


def test_a_repeated_row_is_refused():
    edited = document(recorded_receipt)
    edited["rows"].append(edited["rows"][0])
    with pytest.raises(InputError, match="'r0' of 'spam' appears more than once"):
        parse_receipt(edited)


def test_saving_without_a_path_overwrites_nothing():
    receipt = recorded_receipt()
    assert receipt.save() != receipt.save()


def test_a_full_disk_leaves_the_earlier_receipt_whole(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = recorded_receipt().save("kept/r.json").read_bytes()
    other = recorded_receipt(model="other")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        other.save("kept/r.json")
    assert [file.read_bytes() for file in Path("kept").iterdir()] == [before]


def test_an_evolution_receipt_stands_for_the_wording_that_it_keeps():
    won, tied = evolved_receipt(), evolved_receipt(stated=lambda truth: truth)
    assert (won["verdict"], tied["verdict"]) == ("improved", "no_proven_gain")
    assert won.questions["spam"]["parts"]["instructions"] == "Is it an advert?"
    assert tied.questions["spam"]["parts"]["instructions"] == SPAM["instructions"]
    assert won.metrics["spam"]["brier"] == won["held_out"]["evolved"]["brier"]
    assert won["gain"]["reward"] == pytest.approx(0.25 - won.metrics["spam"]["brier"])


def test_an_evolutions_views_are_recomputed():
    receipt = evolved_receipt()
    calibrators = {arm: {"method": "temperature", "temperature": 2.0} for arm in ARMS}
    views = measure_views(receipt.tables["spam"].by_id(), "noul", calibrators)

    def problems():
        resealed = Receipt.sealed(receipt.header | {"views": views}, receipt.tables)
        return verify(load_receipt(resealed.save()))

    assert views["raw"]["gain"] == receipt["gain"] != views["calibrated"]["gain"]
    assert problems() == []
    views["calibrated"]["gain"]["reward"] = 0.5
    assert ["views.calibrated.gain.reward" in problem for problem in problems()] == [True]


def test_an_evolution_receipt_needs_the_same_rows():
    with pytest.raises(InputError, match="same rows"):
        evolution_receipt(recorded_receipt(), recorded_receipt(recorded_rows(59), CONFIG), {})
