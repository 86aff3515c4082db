"""Changes that leave every digest as it was."""

from pathlib import Path

import pytest

from typevet import InputError, judge_rows, load_receipt, staleness

ROWS = [{"subject": f"s {n}", "body": f"b {n}", "label": n % 2, "prob": 0.3} for n in range(4)]


def config(*state):
    questions = {"spam": {"type": "noul"}}
    return {"questions": questions, "columns": {"state": state}, "judge": {"backend": "recorded"}}


def test_a_figure_typed_above_the_real_one_is_refused():
    text = judge_rows(ROWS, config("body")).to_json()
    Path("r.json").write_text(text.replace('"accuracy":', '"accuracy": 0.99, "accuracy":', 1))
    with pytest.raises(InputError, match='duplicate key "accuracy"'):
        load_receipt("r.json")


@pytest.mark.parametrize("number", ["1e999", "1" + "0" * 400])
def test_a_number_past_the_largest_float_is_refused(number):
    text = judge_rows(ROWS, config("body")).to_json()
    Path("r.json").write_text(
        text.replace(":0.3}", f":{number}}}").replace(": 0.3}", f":{number}}}")
    )
    with pytest.raises(InputError):
        load_receipt("r.json")


def test_another_order_of_the_state_columns_is_stale():
    receipt = judge_rows(ROWS, config("subject", "body"))
    assert not staleness(receipt, config("subject", "body"), ROWS)
    (change,) = staleness(receipt, config("body", "subject"), ROWS)
    assert "order" in change.detail
