import asyncio
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from tests.judged import (
    CONFIG,
    MOOD,
    SPAM,
    TEAM,
    eventful_receipt,
    fake_receipt,
    recorded_receipt,
    recorded_rows,
    seeded_reply,
)
from typevet.config.model import Tuning, fitted_on
from typevet.config.reading import load_config
from typevet.datasets.loading import load_rows
from typevet.errors import InputError
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows
from typevet.workflows.recorded import open_judge

TEMPERED = {"method": "temperature", "temperature": 2.0}


def test_recorded_probabilities_give_the_figures_worked_out_on_paper():
    rows = [
        {"id": "a", "label": 1, "probability": 0.9},
        {"id": "b", "label": 0, "probability": 0.5},
        {"id": "c", "label": 0, "probability": 0.2},
        {"id": "d", "label": 1, "probability": 1},
    ]
    block = recorded_receipt(rows).metrics["spam"]
    wanted = {"accuracy": 0.75, "brier": 0.075, "ece": 0.2, "kappa": 0.5, "base_rate_brier": 0.25}
    assert {name: block[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("probability", [7.0, float("nan"), -0.1, "high"])
def test_a_recorded_value_that_is_no_probability_is_refused_by_row(probability):
    with pytest.raises(InputError, match="odd-one"):
        recorded_receipt([{"id": "odd-one", "label": 1, "probability": probability}])


def test_every_row_is_accounted_for_and_a_failed_one_has_no_score():
    receipt = eventful_receipt()
    assert list(receipt.metrics) == ["spam", "team", "mood", "choice"]
    spam = receipt.metrics["spam"]
    assert [spam[key] for key in ("rows", "errors", "unlabelled", "units")] == [13, 1, 1, 11]
    assert spam["error_codes"] == {"server_error": 1}
    assert receipt.errors == 4
    for row in json.loads(receipt.to_json())["rows"]:
        assert ("error" in row) != ("probabilities" in row)


def test_rows_own_questions_are_reported_by_type_without_a_config():
    asked = [(SPAM, "yes"), (TEAM, "b"), (MOOD, 2), (SPAM | {"instructions": "Rude?"}, "no")]
    rows = [{"state": "hello", "question": question, "expected": gold} for question, gold in asked]
    receipt = fake_receipt(rows, {})
    assert {n: b["rows"] for n, b in receipt.metrics.items()} == {
        "choice": 1,
        "noul": 2,
        "score": 1,
    }


def test_gold_never_reaches_the_port():
    def prompts(gold):
        port = FakeScoringPort()
        judge_rows([{"text": "hi", "label": gold}], judge=Judge(CONFIG, port=port))
        return port.prompts

    assert prompts(0) == prompts(1) != []


def test_a_second_run_asks_only_for_the_rows_that_failed():
    rows = [{"text": text, "label": 1} for text in ("one", "broken", "three")]
    first, second = FakeScoringPort(seeded_reply, model="m"), FakeScoringPort(model="m")
    for port, errors in ((first, 1), (second, 0)):
        with Judge(CONFIG, port=port) as judge:
            receipt = judge_rows(rows, judge=judge)
        assert receipt.errors == errors
    assert ["broken" in prompt.text for prompt in second.prompts] == [True]
    assert (receipt["run"]["scored"], receipt["run"]["cached"]) == (1, 2)


def test_figures_are_of_the_judge_as_deployed_and_rows_stay_raw():
    tuned = {"calibrator": TEMPERED, "threshold": 0.8}
    rows = [{"id": "a", "label": 1, "probability": 0.9}]
    receipt = recorded_receipt(rows, {"questions": {"spam": SPAM | tuned}}, predictions="p.jsonl")
    block = receipt.metrics["spam"]
    assert (block["accuracy"], block["brier"]) == (0, pytest.approx(0.25**2))
    assert (block["raw"]["accuracy"], block["raw"]["brier"]) == (1, pytest.approx(0.01))
    assert json.loads(receipt.to_json())["rows"][0]["probabilities"]["true"] == 0.9
    predicted = json.loads(Path("p.jsonl").read_text())
    assert predicted["spam_prediction"] == "false"
    assert predicted["spam_probability"] == pytest.approx(0.75)


def fitted_config(rows):
    config = load_config(CONFIG)
    with open_judge(config, backend="recorded") as judge:
        seen = [(row.twin_digest, row.group) for row in load_rows(rows, config.questions)]
        bound = {"judge": judge.digest, "wording": judge.wording_digest("spam")}
    tuning = Tuning(threshold=0.4, fitted=fitted_on(seen, **bound, earlier=None))
    return replace(config, tunings={"spam": tuning})


def test_rows_that_the_config_was_fitted_on_stay_out_of_the_headline():
    rows = recorded_rows()
    twin = rows[0] | {"id": "twin", "text": rows[0]["text"].upper()}
    block = recorded_receipt([*rows, twin], fitted_config(rows[:20])).metrics["spam"]
    assert (block["rows"], block["fitted"], block["on_fitted_rows"]["rows"]) == (40, 21, 21)
    assert block["brier"] == pytest.approx(recorded_receipt(rows[20:]).metrics["spam"]["brier"])


def test_numbers_fitted_for_another_judge_are_refused():
    with pytest.raises(InputError, match=r"another judge.*typevet calibrate"):
        recorded_receipt(config=fitted_config(recorded_rows()), model="other")


def test_a_slice_has_the_figures_of_its_rows_alone():
    rows = recorded_rows()
    sliced = recorded_receipt(rows, slices=["lang"]).metrics["spam"]["slices"]["lang"]
    alone = recorded_receipt([row for row in rows if row["lang"] == "de"]).metrics["spam"]
    assert sliced["de"].items() <= alone.items()
    assert sliced["de"]["rows"] + sliced["en"]["rows"] == len(rows)


@pytest.mark.parametrize(
    ("column", "cause"),
    [("text", "text being judged"), ("id", "no two rows"), ("langs", "Did you mean 'lang'")],
)
def test_a_slice_cannot_carry_row_text_into_the_receipt(column, cause):
    with pytest.raises(InputError, match=cause):
        recorded_receipt(slices=[column])


def test_windows_do_not_change_the_receipt(monkeypatch):
    whole = eventful_receipt()
    monkeypatch.setattr("typevet.workflows.judging._WINDOW_ROWS", 2)
    assert eventful_receipt().digest == whole.digest


def test_memory_does_not_follow_the_text(monkeypatch):
    monkeypatch.setattr("typevet.workflows.judging._WINDOW_BYTES", 2**20)
    recorded_receipt()
    rows = ({"text": f"{n}" + "x" * 500_000, "label": 1, "probability": 0.5} for n in range(160))
    tracemalloc.start()
    try:
        assert recorded_receipt(rows).metrics["spam"]["rows"] == 160
        assert tracemalloc.get_traced_memory()[1] < 50e6  # of 80 MB of text
    finally:
        tracemalloc.stop()


def test_progress_adds_up_to_the_rows():
    steps = []
    fake_receipt(["a", "b", "c"], {"questions": {"s": SPAM, "t": TEAM}}, progress=steps.append)
    assert sum(steps) == pytest.approx(3)


def test_the_async_calls_give_the_deployed_answers():
    config = {"questions": {"spam": SPAM | {"calibrator": TEMPERED}}}
    with Judge(config, port=FakeScoringPort(seeded_reply)) as judge:
        wanted = judge.judge("hi").answers
        assert asyncio.run(judge.ajudge("hi")).answers == wanted
        assert asyncio.run(judge.ajudge_many(["hi"]))[0].answers == wanted
        assert judge.with_config(CONFIG).judge("hi").answers != wanted
