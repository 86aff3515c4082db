"""What changed and what flipped, for each kind of question and receipt."""

from dataclasses import astuple

import numpy as np
import pytest

from tests.receipts.gate.builders import NOUL, codes, draw, noul, recorded, rows_of
from typevet.evolution.run import evolve_wording
from typevet.receipts.evolution import evolution_receipt
from typevet.receipts.gate.diffing import diff_receipts
from typevet.receipts.model import Receipt
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

GOLD, YES = draw(300)
SPLITS = ["train", "validation", "held_out"] * 100
REWORDED = NOUL | {"instructions": "Is this message an advert?"}


def test_each_part_that_changed_is_named():
    def receipt(config, model):
        with Judge(config, port=FakeScoringPort(model=model), cache=False) as judge:
            return judge_rows([{"state": "hello", "gold": 1}], judge=judge)

    tuned = {"threshold": 0.7, "calibrator": {"method": "temperature", "temperature": 2.0}}
    after = {
        "questions": {"spam": REWORDED | {"criteria": {"true": "An advert."}} | tuned},
        "text_parts": {"framing_preamble": "Be strict."},
        "judge": {"format": "letters-v1"},
    }
    diff = diff_receipts(receipt({"questions": {"spam": NOUL}}, "small"), receipt(after, "large"))
    assert {(change.kind, change.part): (change.base, change.new) for change in diff.changes} == {
        ("wording", "instructions"): (NOUL["instructions"], REWORDED["instructions"]),
        ("wording", "criteria_true"): (None, "An advert."),
        ("wording", "framing_preamble"): (None, "Be strict."),
        ("calibration", "threshold"): (None, 0.7),
        ("calibration", "calibrator"): (None, tuned["calibrator"]),
        ("judge", "model"): ("small", "large"),
        ("format", "format"): ("controls-v1", "letters-v1"),
    }


def test_flips_list_the_surest_breakage_first():
    diff = diff_receipts(
        noul([1, 1, 0, 0], [0.6, 0.3, 0, 0.2]), noul([1, 1, 0, 0], [0.25, 1, 1, 0])
    )
    assert [astuple(flip) for flip in diff.questions["spam"].flips] == [
        ("r2", "broke", "false", "false", "true", 1, 1),
        ("r0", "broke", "true", "true", "false", 0.6, 0.75),
        ("r1", "fixed", "true", "false", "true", 0.7, 1),
    ]


def test_a_calibrator_is_judged_as_deployed():
    flat = NOUL | {"calibrator": {"method": "temperature", "temperature": 50.0}}
    assert diff_receipts(noul(GOLD, YES), noul(GOLD, YES, flat)).verdict == "regressed"


def test_rows_that_a_config_was_fitted_on_cannot_flatter_it():
    trained = np.array(SPLITS) != "held_out"
    new = noul(GOLD, np.where(trained, GOLD, 0.5 + (YES - 0.5) / 3))
    new.tables["spam"].fitted[:] = trained
    diff = diff_receipts(noul(GOLD, YES), Receipt.sealed(new.header, new.tables))
    assert (diff.verdict, diff.questions["spam"].rows["compared"]) == ("regressed", 100)


def test_a_few_rows_left_unfitted_cannot_clear_a_judge_that_moved_on_the_rest():
    trained = np.arange(300) >= 8
    new = noul(GOLD, np.where(trained, 1 - YES, YES))
    new.tables["spam"].fitted[:] = trained
    diff = diff_receipts(noul(GOLD, YES), Receipt.sealed(new.header, new.tables))
    assert diff.verdict == "inconclusive"


def choice(labels, count=30):
    answers = [{"a": 0.7, "b": 0.2, "c": 0.1}, {"a": 0.1, "b": 0.1, "c": 0.8}]
    rows = [
        {"record_id": f"r{at}", "gold": "abc"[at % 3], "probabilities": answers[at % 2]}
        for at in range(count)
    ]
    return recorded(rows, {"type": "choice", "criteria": list(labels)})


@pytest.mark.parametrize(("labels", "count"), [("cab", 30), ("dcba", 150)])
def test_options_are_matched_by_label_when_they_move_or_grow(labels, count):
    diff = diff_receipts(choice("abc", count), choice(labels, count))
    found = diff.questions["spam"]
    assert (diff.verdict, found.flips, diff.changes[0].new) == ("pass", [], list(labels))
    assert [metric.difference for metric in found.metrics.values()] == pytest.approx([0] * 6)


def test_a_score_has_its_own_metrics_and_keeps_its_scale():
    def scored(miss, levels=5):
        shares = [np.eye(levels)[(at + miss) % 5].tolist() for at in range(50)]
        rows = [
            {"record_id": f"r{at}", "gold": at % 5, "probabilities": shares[at]} for at in range(50)
        ]
        return recorded(rows, {"type": "score", "criteria": list("abcdefg"[:levels])})

    limits = dict.fromkeys(("mae", "rps", "weighted_kappa"), 0.05)
    found = diff_receipts(scored(1), scored(2), margins=limits).questions["spam"]
    assert found.metrics["mae"].difference == pytest.approx(2.4 - 1.6)
    assert [check.metric for check in found.checks if check.verdict == "regressed"] == [*limits]
    assert codes(diff_receipts(scored(0), scored(0, levels=6))) == ["type_changed"]


def test_rows_with_their_own_questions_are_compared_while_those_stay():
    def receipt(first):
        rows = [
            {
                "record_id": f"r{at}",
                "question": {"type": "choice", "instructions": text, "criteria": list(labels)},
                "gold": labels[0],
                "probabilities": [1.0] + [0.0] * (len(labels) - 1),
            }
            for at, (text, labels) in enumerate([(first, "ab"), ("Which?", "xyz"), ("Who?", "pq")])
        ]
        return judge_rows(rows, {}, backend="recorded")

    assert diff_receipts(receipt("What?"), receipt("What?"))
    assert codes(diff_receipts(receipt("What?"), receipt("Why?"))) == ["text_changed"]


def evolution(seed, evolved, leave_out=()):
    def arm(yes, question):
        rows = rows_of(GOLD, yes, split=SPLITS)
        kept = [row for row in rows if row["record_id"] not in leave_out]
        return recorded(kept, question, split="held_out")

    return evolution_receipt(arm(seed, NOUL), arm(evolved, REWORDED), {})


def test_an_evolution_stands_on_either_side_for_the_wording_it_kept(tmp_path):
    weak = 0.5 + (YES - 0.5) / 4
    improved = evolution(weak, YES).save(tmp_path / "improved.json")
    first_draft = noul(GOLD, weak, split=SPLITS)
    forward = diff_receipts(first_draft, improved)
    assert (forward.verdict, forward.questions["spam"].rows["compared"]) == ("pass", 100)
    assert [change.part for change in forward.changes] == ["instructions"]
    assert diff_receipts(improved, first_draft).verdict == "regressed"
    assert diff_receipts(improved, noul(GOLD, YES, REWORDED, split=SPLITS)).changes == []
    assert diff_receipts(improved, improved)

    kept_seed = diff_receipts(first_draft, evolution(weak, 1 - YES))
    assert (kept_seed.verdict, kept_seed.changes) == ("pass", [])
    assert "the seed one" in kept_seed.notes[0]


@pytest.mark.parametrize(
    ("before", "after", "reworded", "floors", "passes"),
    [
        ({}, {}, False, None, True),
        ({"format": "letters-v1"}, {"format": "letters-v1"}, True, None, True),
        ({}, {}, True, None, False),
        ({}, {"model": "smaller"}, False, None, False),
        ({}, {}, False, {"other.accuracy": 0.9}, False),
    ],
)
def test_an_evolution_owes_the_questions_that_may_have_moved(
    before, after, reworded, floors, passes
):
    def arm(yes, question, judge, split=None, names=("spam",)):
        one = recorded(rows_of(GOLD, yes, split=SPLITS), question, split=split)
        questions = dict.fromkeys(names, one.questions["spam"])
        header = one.header | {"judge": one.judge | judge, "questions": questions}
        return Receipt.sealed(header, dict.fromkeys(names, one.tables["spam"]))

    weak = 0.5 + (YES - 0.5) / 4
    seed, winner = (weak, NOUL), ((YES, REWORDED) if reworded else (weak, NOUL))
    new = evolution_receipt(arm(*seed, after, "held_out"), arm(*winner, after, "held_out"), {})
    diff = diff_receipts(arm(*seed, before, names=("spam", "other")), new, floors=floors)
    assert (diff.passed, codes(diff)) == (passes, [] if passes else ["missing_question"])


def test_an_evolution_may_lack_only_the_held_out_rows_that_leak():
    lacking = evolution(YES, YES, leave_out=["r2"])
    assert codes(diff_receipts(noul(GOLD, YES, split=SPLITS), lacking)) == ["missing_rows"]
    rows = rows_of(GOLD, YES, split=SPLITS)
    assert diff_receipts(recorded([*rows, rows[2] | {"record_id": "x", "split": "train"}]), lacking)


def test_a_real_evolution_stands_between_the_judgments_before_and_after_it():
    def reply(prompt):
        if prompt.text.count("jackpot") > 1:
            return [0.05, 0.95]
        return [0.9, 0.1] if "jackpot" in prompt.text and "lunch" in prompt.text else [0.5, 0.5]

    def run(config, work):
        with Judge(config, port=FakeScoringPort(reply, model="fake"), cache=False) as judge:
            return work(rows, judge=judge)

    rows = [
        {"state": f"{['lunch', 'jackpot'][at % 2]} {at}", "gold": at % 2, "split": SPLITS[at]}
        for at in range(150)
    ]
    config = {"questions": {"spam": NOUL}}
    evolved = run(config, evolve_wording)
    before, after = run(config, judge_rows), run(evolved.config, judge_rows)
    pairs = [(before, evolved.receipt), (evolved.receipt, after), (before, after), (after, before)]
    diffs = [diff_receipts(*pair) for pair in pairs]
    assert [diff.verdict for diff in diffs] == ["pass", "pass", "pass", "regressed"]
    assert {diff.questions["spam"].rows["compared"] for diff in diffs} == {50}
