import pytest

from tests.judged import (
    CONFIG,
    SPAM,
    TEAM,
    evolved_receipt,
    fake_receipt,
    recorded_receipt,
    recorded_rows,
    write_config,
    write_rows,
)
from typevet.errors import InputError
from typevet.workflows.staleness import staleness

ROWS = recorded_rows()


def moved(receipt, config=CONFIG, rows=ROWS):
    return [str(change) for change in staleness(receipt, config, rows)]


def test_the_same_inputs_in_another_order_are_not_stale():
    assert moved(recorded_receipt(slices=["lang"]), rows=ROWS[::-1]) == []


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({"instructions": "Spam?"}, "wording: `instructions` of 'spam' changed."),
        ({"criteria": {"true": "Ads."}}, "wording: `criteria_false` of 'spam' is gone."),
        ({"threshold": 0.3}, "calibration: `threshold` of 'spam' is new."),
        (
            {"text_parts": {"framing_preamble": "Be strict."}},
            "wording: `framing_preamble` of 'spam' is new.",
        ),
    ],
)
def test_the_part_that_moved_is_named(edit, change):
    assert moved(fake_receipt(ROWS), {"questions": {"spam": SPAM | edit}}) == [change]


def test_option_order_and_new_questions_count():
    receipt = fake_receipt(["hi"], {"questions": {"team": TEAM}})
    reordered = TEAM | {"criteria": dict.fromkeys("cba", "")}
    assert moved(receipt, {"questions": {"team": reordered, "spam": SPAM}}, ["hi"]) == [
        "wording: the question 'spam' is new.",
        "wording: `labels` of 'team' changed.",
    ]


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (ROWS[1:], "1 row removed: 'r0'"),
        ([*ROWS, ROWS[0] | {"id": "new"}], "1 row added: 'new'"),
        ([ROWS[0] | {"label": 1 - ROWS[0]["label"]}, *ROWS[1:]], "1 row with other gold: 'r0'"),
        ([ROWS[0] | {"text": "edited"}, *ROWS[1:]], "1 row with other text: 'r0'"),
        ([ROWS[0] | {"probability": 0}, *ROWS[1:]], "1 row with other probabilities: 'r0'"),
    ],
)
def test_rows_that_moved_are_named(rows, change):
    assert f"data: {change}." in moved(recorded_receipt(), rows=rows)


def test_only_the_rows_that_were_selected_count():
    rows = [row | {"split": "test" if n < 30 else "train"} for n, row in enumerate(ROWS)]
    receipt = recorded_receipt(rows, split="test", limit=20)
    assert moved(receipt, rows=rows[:25]) == []
    assert moved(receipt, rows=rows[30:]) == ["data: no row is in the split 'test' any more."]


def test_a_rows_own_question_is_part_of_its_data():
    row = {"id": "a", "text": "hi", "question": SPAM}
    receipt = fake_receipt([row], {})
    assert moved(receipt, {}, [row]) == []
    reworded = row | {"question": SPAM | {"instructions": "Rude?"}}
    assert moved(receipt, {}, [reworded]) == ["data: 1 row with another question: 'a'."]


@pytest.mark.parametrize(
    ("then", "flags", "now", "stale"),
    [
        ({}, {"model": "a"}, {}, False),
        ({}, {"model": "a"}, {"model": "a"}, False),
        ({}, {}, {"orders": 1, "timeout": 5}, False),
        ({"url": "http://a.test"}, {"url": "http://b.test"}, {"url": "http://a.test"}, False),
        ({"url": "http://a.test"}, {}, {"url": "http://b.test"}, True),
        ({"model": "a"}, {}, {"model": "b"}, True),
        ({"model": "a"}, {}, {}, True),
        ({"model": "a"}, {"model": "b"}, {"model": "a"}, True),
        ({}, {"orders": 2}, {"orders": 1}, True),
    ],
)
def test_the_judge_is_stale_when_the_config_asks_for_another(then, flags, now, stale):
    receipt = fake_receipt(ROWS[:2], CONFIG | {"judge": then}, settings=flags)
    assert "a.test" not in receipt.to_json()
    changes = staleness(receipt, CONFIG | {"judge": now}, ROWS[:2])
    assert [change.part for change in changes] == ["judge"] * stale


def test_rows_are_found_beside_the_config_and_never_silently_skipped():
    config, rows = write_config(), write_rows(ROWS)
    receipt = recorded_receipt(rows, config)
    write_rows(ROWS[1:])
    assert [change.part for change in staleness(receipt, config)] == ["data"]
    rows.unlink()
    with pytest.raises(InputError, match="--rows"):
        staleness(receipt, config)


def test_an_evolution_receipt_is_fresh_for_the_wording_that_it_kept():
    evolved = {"questions": {"spam": SPAM | {"instructions": "Is it an advert?"}}}
    assert moved(evolved_receipt(), evolved, recorded_rows(90)) == []
    assert moved(evolved_receipt()) == ["wording: `instructions` of 'spam' changed."]
