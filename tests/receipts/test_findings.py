import pytest

from tests.judged import recorded_receipt, recorded_rows
from typevet.receipts.findings import findings


def said(rows):
    return [str(finding) for finding in findings(recorded_receipt(rows).metrics["spam"])]


@pytest.mark.parametrize(
    ("stated", "guessing", "calibration"),
    [
        (lambda p: p, "The judge beats guessing.", "No miscalibration shows."),
        (lambda p: 0.5, "The judge is not shown to beat guessing.", "No miscalibration shows."),
        (lambda p: 1 - p, "The judge is worse than guessing.", "The miscalibration is real."),
        (lambda p: 0.4 + p / 5, "The judge beats guessing.", "The miscalibration is real."),
    ],
)
def test_claims_follow_the_evidence(stated, guessing, calibration):
    first, second = said(recorded_rows(200, stated=stated))
    assert first.startswith(guessing)
    assert second.startswith(calibration)


def test_a_judge_that_ranks_well_on_a_bad_scale_is_told_apart_from_a_useless_one():
    assert "does tell the labels apart" in said(recorded_rows(200, stated=lambda p: p / 50))[0]
    assert "does tell" not in said(recorded_rows(200, stated=lambda p: 1 - p))[0]


def test_one_gold_label_gives_no_comparison():
    rows = [row | {"label": 0} for row in recorded_rows()]
    assert said(rows)[0].startswith("No comparison with guessing.")


def test_a_few_rows_prove_nothing_however_often_they_are_repeated():
    rows = [{"text": f"t{n % 4}", "label": n % 2, "probability": n % 2} for n in range(400)]
    (only,) = said(rows)
    assert only.startswith("Too few rows to tell.")
