import random
from dataclasses import replace

import pytest
from scipy.special import expit, logit

from tests.judged import CONFIG, MOOD, SPAM, TEAM, recorded_receipt, recorded_rows, seeded_reply
from typevet.config.reading import load_config
from typevet.errors import InputError
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.calibrating import calibrate_rows
from typevet.workflows.calibration import CalibrationError
from typevet.workflows.judging import judge_rows

SPLITS = ("train", "validation", "held_out")


def overconfident(truth):
    return float(expit(3 * logit(truth) + 3))


def split_rows(count=900, stated=overconfident, seed=0):
    rows = recorded_rows(count, seed, stated)
    return [row | {"split": SPLITS[at % 3]} for at, row in enumerate(rows)]


def calibrate(rows, config=CONFIG, **options):
    return calibrate_rows(rows, config, backend="recorded", **options)


def test_the_figures_are_what_judge_then_reports():
    rows = split_rows()
    result = calibrate(rows, targets={"min_recall": 0.9, "max_error": 0.15})
    check = result["spam"].check
    assert result["spam"].method == "platt"
    assert check.after["ece"] < check.before["ece"] / 2
    block = recorded_receipt(rows, result.config).metrics["spam"]
    assert (block["rows"], block["fitted"]) == (300, 600)
    for name in ("accuracy", "brier", "ece"):
        assert block[name] == pytest.approx(check.after[name])
        assert block["raw"][name] == pytest.approx(check.before[name])
    assert block["coverage"] == pytest.approx(check.rates["coverage"].value)
    assert 1 - block["answered_accuracy"] == pytest.approx(check.rates["error"].value)


def test_held_out_gold_and_row_order_have_no_part_in_the_fit():
    rows = split_rows()
    flipped = [r | {"label": 1 - r["label"]} if r["split"] == "held_out" else r for r in rows]
    random.Random(0).shuffle(flipped)
    first, second = (calibrate(r, targets={"min_precision": 0.8}) for r in (rows, flipped))
    assert first["spam"].tuning == second["spam"].tuning


def test_a_calibrated_judge_leaves_the_config_as_it_was():
    result = calibrate(split_rows(stated=lambda truth: truth))
    assert result["spam"].method == "none"
    assert result.config.tuning("spam") == load_config(CONFIG).tuning("spam")


def test_held_out_rows_with_a_twin_or_a_group_elsewhere_do_not_check_the_fit():
    rows = split_rows(300)
    rows[2]["text"] = rows[0]["text"].upper()
    rows[2]["group"] = rows[5]["group"] = "thread"
    result = calibrate(rows)["spam"]
    assert result.check.after["rows"] == 98
    assert "Left out 2 held-out rows" in result.notes[0]


def test_rows_of_an_earlier_fit_never_check_a_later_one():
    rows = split_rows(300)
    config = calibrate(rows).config
    moved = [row | {"split": "held_out"} if row["split"] == "train" else row for row in rows]
    assert calibrate(moved, config)["spam"].check.after["rows"] == 100


def test_train_rows_that_shaped_the_wording_are_left_out():
    rows = split_rows(300)
    config = calibrate(rows).config
    tuning = config.tuning("spam")
    fitted = tuning.fitted.model_copy(update={"evolved": True})
    config = replace(config, tunings={"spam": tuning.model_copy(update={"fitted": fitted})})
    again = calibrate(rows, config)
    assert again["spam"].fitted_rows == 100
    assert again.config.tuning("spam").fitted.evolved

    train, held_out = rows[::3], rows[2::3]
    assert "evolved on" in calibrate(train + held_out, config)["spam"].notes[0]
    for given, targets in ((train + held_out, {"min_recall": 0.7}), (train, None)):
        with pytest.raises(InputError, match="evolved on the train rows"):
            calibrate(given, config, targets=targets)
    folded = calibrate(train + held_out, config, targets={"min_recall": 0.7}, cross_fit=True)
    assert folded["spam"].fitted_rows == 100


def test_another_wording_or_judge_is_refused_until_a_refit_finds_the_same_targets():
    rows = split_rows()
    config = calibrate(rows, targets={"min_precision": 0.85}).config
    reworded = load_config({"questions": {"spam": SPAM | {"instructions": "An advert?"}}})
    reworded = replace(config, questions=reworded.questions)
    with pytest.raises(InputError, match=r"another wording.*typevet calibrate"):
        recorded_receipt(rows, reworded)
    with pytest.raises(InputError, match=r"another judge.*typevet calibrate"):
        recorded_receipt(rows, config, model="other")
    refitted = calibrate(rows, reworded, model="other").config
    assert refitted.tuning("spam").threshold == config.tuning("spam").threshold
    assert recorded_receipt(rows, refitted, model="other").metrics["spam"]["rows"] == 300


def test_a_new_target_replaces_only_the_one_for_the_same_level():
    rows = split_rows()
    config = calibrate(rows, targets={"min_precision": 0.85, "max_error": 0.2}).config
    targets = calibrate(rows, config, targets={"miss_cost": 4}).config.tuning("spam").targets
    assert targets.model_dump(exclude_none=True) == {"miss_cost": 4, "max_error": 0.2}


def test_a_typed_threshold_stays_and_is_measured():
    result = calibrate(split_rows(), {"questions": {"spam": SPAM | {"threshold": 0.7}}})
    assert result.config.tuning("spam").threshold == 0.7
    assert set(result["spam"].check.rates) == {"precision", "recall"}


def test_an_unprovable_target_gives_no_config():
    result = calibrate(split_rows(300), targets={"min_precision": 0.999})
    with pytest.raises(CalibrationError, match=r"cannot prove --min-precision 0\.999.*They prove"):
        _ = result.config


def test_held_out_rows_from_another_source_refute_the_fit():
    honest = [row | {"label": int(row["probability"] > 0.9999)} for row in split_rows()[2::3]]
    rows = [row for row in split_rows(stated=lambda t: t / 2) if row["split"] != "held_out"]
    problems = calibrate(rows + honest, targets={"min_precision": 0.8}).problems
    assert ["refute" in problems[0], "worse" in problems[1]] == [True, True]


def test_cross_fitting_does_not_flatter_a_judge_of_pure_noise():
    draw = random.Random(0)
    rows = [{"id": n, "label": n % 2, "probability": draw.random()} for n in range(60)]
    result = calibrate(rows, method="isotonic", cross_fit=True)["spam"]
    assert (result.cross_fitted, result.check.after["rows"]) == (True, 60)
    assert result.check.after["brier"] >= 0.25


def test_no_calibrator_means_no_change_whatever_the_folds_chose():
    for seed in range(8):
        rows = split_rows(120, stated=lambda truth: truth**1.6, seed=seed)
        result = calibrate(rows, cross_fit=True)["spam"]
        assert (result.check.after == result.check.before) == (result.method == "none")


def test_without_held_out_rows_the_folds_check_the_levels_too():
    rows = [row | {"split": "train"} for row in split_rows(400)]
    result = calibrate(rows, targets={"min_recall": 0.9})["spam"]
    assert result.cross_fitted
    assert 0.9 < result.check.rates["recall"].value < 0.99


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"split": "held_out"}, {}, "--cross-fit"),
        ({"label": 1}, {}, "one label"),
        ({"label": None}, {}, "No row has gold"),
        ({"text": "same"}, {}, "has 1 .duplicates"),
        ({}, {"method": "plat"}, "Did you mean 'platt'"),
        ({}, {"targets": {"min_recall": 90}}, "min_recall.*less than 1"),
        ({}, {"targets": {"min_recall": 0.9, "miss_cost": 2}}, "one threshold serves one"),
        ({}, {"question": "spma"}, "Did you mean 'spam'"),
        ({}, {"limit": 5}, "at least 20"),
    ],
)
def test_what_cannot_be_fitted_is_refused_before_any_call(change, options, message):
    port = FakeScoringPort(seeded_reply)
    with pytest.raises(InputError, match=message), Judge(CONFIG, port=port) as judge:
        calibrate_rows([row | change for row in split_rows(90)], judge=judge, **options)
    assert not port.prompts


def test_only_the_rows_that_are_used_are_judged():
    port = FakeScoringPort(seeded_reply)
    with Judge(CONFIG, port=port) as judge:
        result = calibrate_rows([*split_rows(300), {"text": "no gold"}], judge=judge, limit=40)
    assert (len(port.prompts), result["spam"].fitted_rows) == (80, 40)


@pytest.mark.parametrize(("format", "shown"), [("letters-v1", False), ("classifier-v1", True)])
def test_one_question_is_asked_as_it_will_be_deployed(format, shown):
    rows = [{"text": f"n {n}", "gold": {"spam": n % 2}} for n in range(60)]
    port = FakeScoringPort(seeded_reply)
    with Judge({"questions": {"spam": SPAM, "team": TEAM}}, port=port, format=format) as judge:
        calibrate_rows(rows, judge=judge, question="spam")
    assert any("Which team?" in prompt.text for prompt in port.prompts) == shown


def test_failed_rows_stop_the_fit_unless_skipped():
    rows = split_rows(90)
    rows[0]["text"] = "broken"
    with Judge(CONFIG, port=FakeScoringPort(seeded_reply)) as judge:
        with pytest.raises(CalibrationError, match=r"server_error.*--skip-errors"):
            calibrate_rows(rows, judge=judge)
        assert calibrate_rows(rows, judge=judge, skip_errors=True)["spam"].fitted_rows == 59


def test_every_question_is_calibrated_and_a_judge_applies_the_numbers():
    def biased(prompt):
        right = int(prompt.state.split()[1]) % 3
        return [(0.6 if at == 0 else 0.1) + 0.2 * (at == right) - 0.01 for at in range(3)]

    rows = [{"text": f"n {n}", "gold": {"team": "abc"[n % 3], "mood": n % 3}} for n in range(150)]
    port = FakeScoringPort(biased)
    with Judge({"questions": {"team": TEAM, "mood": MOOD}}, port=port) as judge:
        result = calibrate_rows(rows, judge=judge)
        assert (
            calibrate_rows(rows, judge=judge, question="mood").config.tuning("team").fitted is None
        )
        with pytest.raises(InputError, match="only a noul has a threshold"):
            calibrate_rows(rows, judge=judge, targets={"min_recall": 0.9})
    with Judge(result.config, port=port) as judge:
        assert judge.judge("n 302").answers["team"].label == "c"
        metrics = judge_rows(rows, judge=judge).metrics
    for block in metrics.values():
        assert block["raw"]["accuracy"] < 0.5 < block["accuracy"] == 1
