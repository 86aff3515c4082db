import json
import re

import pytest

from tests.receipts.gate.builders import NOUL, codes, draw, noul, recorded, rows_of
from typevet.errors import RowError
from typevet.receipts.gate.diffing import diff_receipts
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

GOLD, YES = draw(200)
ROWS = rows_of(GOLD, YES)


@pytest.fixture(scope="module")
def base():
    return recorded(ROWS)


def lenient(base, new, **more):
    margins = {"brier": 1, "accuracy": 1} | more.pop("margins", {})
    return diff_receipts(base, new, margins=margins, accept_inconclusive=True, **more)


def judged(fails=lambda at: False, questions=("spam",), count=200):
    def reply(prompt):
        at = int(re.search(r"message (\d+)", prompt.text)[1])
        return RowError("http_520", "No answer.") if fails(at) else [0.5, 0.5]

    rows = [
        {"record_id": f"r{at}", "state": f"message {at}", "gold": dict.fromkeys(questions, at % 2)}
        for at in range(count)
    ]
    config = {"questions": dict.fromkeys(questions, NOUL)}
    with Judge(config, port=FakeScoringPort(reply), cache=False) as judge:
        return judge_rows(rows, judge=judge)


@pytest.mark.parametrize(
    "fails", [lambda at: at % 18 != 1 or at > 190, lambda at: at % 10 == 9, lambda at: at == 7]
)
def test_errored_rows_on_either_side_give_no_verdict(fails):
    whole, broken = judged(), judged(fails)
    assert broken.errors in (189, 20, 1)
    for pair in ((whole, broken), (broken, whole), (broken, broken)):
        diff = lenient(*pair)
        assert (diff.verdict, diff.exit_code) == ("incomplete", 3)
        assert f"{broken.errors} of 200 rows errored" in diff.summary
        assert "http_520" in diff.summary


def test_errors_are_not_called_a_regression(base):
    diff = diff_receipts(judged(), judged(lambda at: at % 10 == 9), floors={"accuracy": 0.9})
    assert diff.exit_code == 3


def test_an_error_in_an_added_row_counts():
    assert lenient(judged(count=150), judged(lambda at: at == 170)).exit_code == 3


def test_a_missing_row_is_named(base):
    diff = lenient(base, recorded(ROWS[:-1]))
    assert (codes(diff), diff.exit_code) == (["missing_rows"], 3)
    assert "r199" in diff.summary


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"gold": str(1 - GOLD[5])}, "gold_changed"),
        ({"gold": None}, "gold_changed"),
        ({"state": "another message"}, "text_changed"),
    ],
)
def test_another_row_under_the_same_id_cannot_be_compared(base, edit, code):
    diff = lenient(base, recorded([*ROWS[:5], ROWS[5] | edit, *ROWS[6:]]))
    assert (codes(diff), diff.exit_code, diff.questions["spam"].metrics) == ([code], 2, {})
    assert "(r5)" in diff.summary


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (slice(100), slice(100, 200)),
        (slice(110), slice(90, 200)),
        (slice(200), slice(20)),
        (slice(20), slice(200)),
    ],
)
def test_little_overlap_cannot_be_compared(before, after):
    diff = lenient(recorded(ROWS[before]), recorded(ROWS[after]))
    assert (codes(diff), diff.exit_code) == (["little_overlap"], 2)


def test_a_set_that_grew_is_compared_on_the_shared_rows():
    hard = rows_of(GOLD, 1 - YES)
    unlabelled = [row | {"gold": None} for row in ROWS[80:90]]
    base, new = recorded(ROWS[:80] + unlabelled), recorded(hard[90:] + ROWS[:90])
    # The rows without gold in the base show that answers turned round.
    assert diff_receipts(base, recorded(hard[80:] + ROWS[:80])).verdict == "inconclusive"
    diff = diff_receipts(base, new)
    assert (diff.verdict, diff.questions["spam"].metrics["brier"].difference) == ("pass", 0)
    assert {c.part: c.new for c in diff.changes} == {"added": 110, "newly_labelled": 10}
    assert diff_receipts(base, new, floors={"accuracy": 0.8}).verdict == "regressed"


def test_added_rows_cannot_hide_a_regression():
    new = recorded(rows_of(GOLD, 1 - YES)[:60] + rows_of(GOLD, GOLD)[60:])
    assert diff_receipts(recorded(ROWS[:60]), new).verdict == "regressed"


@pytest.mark.parametrize(
    "edit",
    [
        lambda found: found["metrics"]["spam"].update(brier=0.0),
        lambda found: found["rows"][3].update(probabilities={"false": 0.5, "true": 0.5}),
        lambda found: found["rows"].pop(),
        lambda found: found["questions"]["spam"].update(threshold=0.6),
        lambda found: found["judge"].update(model="another"),
    ],
)
def test_an_edited_receipt_cannot_be_compared(base, tmp_path, edit):
    document = json.loads(base.to_json())
    edit(document)
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(document))
    for pair in ((base, edited), (edited, base), (edited, edited)):
        diff = lenient(*pair)
        assert (set(codes(diff)), diff.exit_code) == ({"edited"}, 2)


def test_a_receipt_that_was_only_reformatted_passes(base, tmp_path):
    text = json.dumps(json.loads(base.to_json()), indent=4, sort_keys=True)
    (tmp_path / "same.json").write_text(text, newline="\r\n")
    assert diff_receipts(base, tmp_path / "same.json")


@pytest.mark.parametrize("limit", ["margins", "floors"])
def test_an_undefined_metric_fails_only_when_it_is_gated(limit):
    all_no = noul([0] * 50, [0.1] * 50)
    assert diff_receipts(all_no, all_no)
    diff = lenient(all_no, all_no, **{limit: {"kappa": 0.1}})
    assert (codes(diff), diff.exit_code) == (["undefined_metric"], 3)
    assert "all one label" in diff.summary


def test_rows_without_gold_never_pass_but_show_their_flips():
    base, new = (recorded([{"record_id": "a", "probability": p}]) for p in (0.2, 0.7))
    diff = lenient(base, new)
    assert (codes(diff), diff.exit_code) == (["no_rows"], 3)
    assert [flip.outcome for flip in diff.questions["spam"].flips] == ["changed"]


def test_a_question_may_come_but_not_go():
    one, two = judged(), judged(questions=("spam", "rude"))
    assert (codes(lenient(two, one)), lenient(two, one).exit_code) == (["missing_question"], 3)
    assert "rude" in diff_receipts(one, two).notes[0]
    assert diff_receipts(one, two)
    assert diff_receipts(one, two, floors={"rude.accuracy": 0.9}).verdict == "regressed"


def test_other_questions_or_another_type_cannot_be_compared(base):
    assert codes(lenient(base, judged(questions=("rude",)))) == ["no_shared_question"]
    rows = [row | {"probability": [0.5, 0.5]} for row in ROWS]
    scored = recorded(rows, {"type": "score", "criteria": ["low", "high"]})
    assert (codes(lenient(base, scored)), lenient(base, scored).exit_code) == (["type_changed"], 2)
