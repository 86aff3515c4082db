"""The verdict against the config that the user runs today."""

import random
from dataclasses import replace

import pytest

from tests.evolution.test_run import CHOICE, Notes
from tests.evolving import CONFIG, QUESTION, evolve, make_rows, reader, wording_of
from typevet import InputError, Judge, calibrate_rows, evolve_wording, load_receipt, verify
from typevet.config.model import Fitted, Tuning, fitted_on
from typevet.config.reading import load_config
from typevet.datasets.loading import load_rows
from typevet.testing import FakeScoringPort
from typevet.workflows.staleness import staleness


def timid(prompt):
    """Always right about the topic, and sure of it only with a hint."""
    urgent = any(word in prompt.state for word in ("outage", "breach", "crash"))
    lead = 0.25 if "crash" in wording_of(prompt) else 0.02
    share = 0.5 + (lead if urgent else -lead) + random.Random(prompt.state).uniform(-0.01, 0.01)
    return [1 - share, share]


def calibrated(port, **options):
    with Judge(CONFIG, port=port, format="letters-v1", cache=False) as judge:
        return calibrate_rows(make_rows(), judge=judge, **options).config


def test_a_winner_that_is_worse_than_the_calibrated_config_is_not_improved():
    port = FakeScoringPort(timid, model="m")
    config = calibrated(port, method="isotonic")
    result = evolve(config=config, port=port, objective="raw")
    assert result.receipt["views"]["raw"]["verdict"] == "improved"
    assert result.receipt["gain"]["reward"] < 0
    assert not result.improved
    assert not verify(result.receipt)


def test_without_a_gain_the_receipt_describes_the_config_that_is_kept():
    port = FakeScoringPort(lambda prompt: [0.5, 0.5], model="m")
    config = calibrated(FakeScoringPort(timid, model="m"), method="isotonic")
    result = evolve(config=config, port=port)
    assert not result.improved
    assert not staleness(result.receipt, result.config, make_rows())


def test_a_fresh_calibrator_does_not_pass_for_better_wording():
    def biased(prompt):
        """Far too sure of yes. Wording helps on validation rows alone, so a child wins."""
        no, yes = reader()(prompt) if prompt.state in validation else (0.5, 0.5)
        return [no / (no + 40 * yes), 40 * yes / (no + 40 * yes)]

    validation = {row["state"] for row in make_rows() if row["split"] == "validation"}
    result = evolve(port=FakeScoringPort(biased), objective="calibrated")
    assert result.evolved_parts != result.seed_parts
    assert not result.improved
    assert result.receipt["gain"]["against"] == "seed_fitted_alike"
    assert "calibrator" not in result.receipt.questions["urgent"]  # it stands for the kept config
    assert not verify(load_receipt(result.receipt.save()))


def test_a_calibrator_for_another_judge_is_no_rival():
    config = calibrated(FakeScoringPort(timid, model="other"), method="isotonic")
    assert evolve(config=config).improved


def test_another_questions_stale_numbers_do_not_stop_the_proof():
    config = load_config({"questions": {"urgent": QUESTION, "desk": CHOICE}})
    stale = Tuning(abstain_below=0.6, fitted=Fitted(judge="gone", wording="gone"))
    config = replace(config, tunings={"desk": stale})
    rows = [row | {"gold": {"urgent": row["gold"]}} for row in make_rows()]
    with Judge(config, port=FakeScoringPort(), format="classifier-v1", cache=False) as judge:
        result = evolve_wording(rows, judge=judge, question="urgent", budget=100)
    assert result.config.tuning("desk") == stale


@pytest.mark.parametrize("split", ["validation", "held_out"])
def test_a_split_of_one_label_is_refused_before_any_call(split):
    rows = [row | {"gold": "0"} if row["split"] == split else row for row in make_rows()]
    port = FakeScoringPort()
    with pytest.raises(InputError, match=f"{split} rows all have one label"):
        evolve(rows, port=port)
    assert not port.prompts


def test_train_is_halved_even_when_a_fitted_row_moves_to_validation():
    rows = [row for row in make_rows() if row["split"] != "validation"]
    config = load_config(CONFIG)
    seen = next(row for row in load_rows(rows, config.questions) if row.split == "held_out")
    fitted = fitted_on([(seen.twin_digest, None)], judge="j", wording="w", earlier=None)
    config = replace(config, tunings={"urgent": Tuning(fitted=fitted)})
    sizes = evolve(rows, config, budget=100).receipt["search"]["splits"]
    assert sizes["held_out"] == 79
    assert sizes["validation"] > 25


@pytest.mark.parametrize("option", ["seed", "budget"])
def test_a_number_that_no_receipt_can_hold_is_refused_before_any_call(option):
    port = FakeScoringPort()
    with pytest.raises(InputError, match=option):
        evolve(port=port, **{option: 2**60})
    assert not port.prompts


def test_without_a_cache_its_folder_need_not_be_writable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TYPEVET_CACHE_DIR", str(tmp_path / "file" / "cache"))
    notes = Notes()
    assert evolve(port=FakeScoringPort(reader()), watcher=notes).improved
    assert "not counted" in notes.text
