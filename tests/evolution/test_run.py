import asyncio
import json
import random
from importlib.resources import files

import jsonschema
import pytest

from tests.evolving import CONFIG, QUESTION, ScriptedChat, evolve, make_rows, reader, wording_of
from typevet import (
    BackendError,
    InputError,
    Judge,
    RowError,
    Watcher,
    evolve_wording,
    judge_rows,
    verify,
)
from typevet.errors import TransientError
from typevet.evolution.components import Components, FrozenPartError
from typevet.testing import FakeScoringPort


class Notes(Watcher):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text


def test_a_real_gain_is_found_proven_and_runs_as_a_config():
    rows = make_rows()
    result = evolve(rows)
    receipt, held_out = result.receipt, result.receipt["held_out"]
    assert result.improved
    assert held_out["evolved"]["brier"] < 0.3 * held_out["seed"]["brier"]
    assert receipt["views"]["calibrated"]["verdict"] == "improved"
    assert receipt["part_table"] == {"criteria_true": "true", "criteria_false": "false"}
    schema = json.loads((files("typevet.receipts") / "receipt.schema.json").read_text())
    jsonschema.validate(json.loads(receipt.save().read_text()), schema)
    assert not verify(receipt)
    assert not any(row["state"] in b"".join(receipt.chunks()).decode() for row in rows)

    judge = Judge(result.config, port=FakeScoringPort(reader()), format="letters-v1")
    again = judge_rows(rows, judge=judge).metrics["urgent"]
    assert (again["rows"], again["fitted"]) == (80, 160)
    assert again["brier"] == pytest.approx(held_out["evolved"]["brier"])


@pytest.mark.parametrize("budget", [100, 257, 600])
@pytest.mark.parametrize("objective", ["raw", "calibrated"])
def test_the_budget_is_a_hard_cap_and_held_out_rows_come_last(budget, objective):
    rows, port = make_rows(), FakeScoringPort(reader())
    result = evolve(rows, port=port, budget=budget, objective=objective)
    held_out = {row["state"] for row in rows if row["split"] == "held_out"}
    seen = [prompt.state in held_out for prompt in port.prompts]
    assert seen == sorted(seen)
    assert seen.count(False) == result.receipt["judged_rows"] <= budget
    assert len({wording_of(prompt) for prompt in port.prompts if prompt.state in held_out}) <= 2


def test_held_out_rows_have_no_say_in_the_wording():
    flipped = [
        row | {"gold": str(1 - int(row["gold"]))} if row["split"] == "held_out" else row
        for row in make_rows()
    ]
    honest, misled = evolve(), evolve(flipped)
    assert misled.receipt["history"] == honest.receipt["history"]
    assert misled.verdict == "no_proven_gain"
    assert misled.config.questions["urgent"].instructions == QUESTION["instructions"]


def test_a_candidate_that_wins_on_train_only_is_not_selected():
    rows = make_rows()
    train = {row["state"] for row in rows if row["split"] == "train"}
    sharp = reader()
    result = evolve(
        rows, port=FakeScoringPort(lambda p: sharp(p) if p.state in train else [0.5] * 2)
    )
    assert result.evolved_parts == result.seed_parts
    assert not result.improved


def test_wording_without_effect_is_seldom_called_improved():
    port = FakeScoringPort(reader(lambda wording: False))
    runs = [evolve(make_rows(120, seed=seed), port=port, budget=250) for seed in range(20)]
    assert sum(run.improved for run in runs) <= 1


def test_the_same_seed_gives_the_same_result_in_any_row_order():
    rows = make_rows()
    first, shuffled = evolve(rows, seed=3), evolve(random.Random(1).sample(rows, 240), seed=3)
    assert first.receipt.digest == shuffled.receipt.digest
    assert first.receipt["history"] != evolve(rows, seed=4).receipt["history"]


@pytest.mark.parametrize("fault", [BackendError("down"), KeyboardInterrupt()])
def test_a_stopped_run_resumes_to_the_same_result_and_repeats_no_row(fault):
    def failing(prompt):
        if len(broken.prompts) > 200:
            raise fault
        answered.add(prompt.text)
        return reader()(prompt)

    answered, notes = set(), Notes()
    broken, mended = FakeScoringPort(failing, model="m"), FakeScoringPort(reader(), model="m")
    with pytest.raises(type(fault)):
        evolve(port=broken, cache=True)
    resumed = evolve(port=mended, cache=True, watcher=notes)
    assert "Resuming" in notes.text
    assert answered.isdisjoint(prompt.text for prompt in mended.prompts)
    assert resumed.receipt["history"] == evolve().receipt["history"]


def test_an_outage_stops_the_search_and_scores_no_row(monkeypatch):
    def failing(prompt):
        if len(port.prompts) > 200:
            raise TransientError("HTTP 520")
        return reader()(prompt)

    monkeypatch.setattr("typevet.backends.retries._backoff", lambda state: 0.002)
    port = FakeScoringPort(failing)
    with pytest.raises(BackendError):
        evolve(port=port)


def test_changed_data_is_noticed_on_resume():
    def down(prompt):
        raise BackendError("down")

    with pytest.raises(BackendError):
        evolve(port=FakeScoringPort(down, model="m"), cache=True)
    notes = Notes()
    evolve(make_rows(seed=1), port=FakeScoringPort(reader(), model="m"), cache=True, watcher=notes)
    assert "data changed" in notes.text


def test_a_failed_held_out_row_leaves_nothing_proven():
    rows = make_rows()
    too_long = RowError("too_long", "Too long.")
    bad = {rows[1]["state"], rows[2]["state"]}
    notes = Notes()
    port = FakeScoringPort(lambda prompt: too_long if prompt.state in bad else reader()(prompt))
    result = evolve(rows, port=port, watcher=notes)
    assert "cannot be judged" in notes.text
    assert result.receipt["held_out"]["evolved"]["errors"] == 1
    assert not result.improved


def test_repeated_looks_are_counted_by_winner():
    port = FakeScoringPort(reader(), model="m")
    looks = [
        evolve(port=port, components=parts).receipt["held_out_looks"]
        for parts in ("instructions", "instructions", "criteria")
    ]
    assert looks == [1, 1, 2]


def test_a_time_limit_ends_the_search():
    assert evolve(time_limit=1e-9).receipt["search"]["stopped"] == "time_limit"


def test_it_runs_inside_an_event_loop():
    async def notebook():
        return evolve()

    assert asyncio.run(notebook()).improved


def test_the_calibrated_objective_sees_through_a_mere_shift():
    def shifted(prompt):
        row = reader(lambda wording: True)(prompt)
        noise = random.Random(prompt.state).uniform(0.2, 5)
        odds = (8 if row[1] > 0.5 else 1 / 8) * noise
        odds *= 1 if "outage" in wording_of(prompt) or "crash" in wording_of(prompt) else 30
        return [1 / (1 + odds), odds / (1 + odds)]

    raw = evolve(port=FakeScoringPort(shifted))
    assert raw.improved
    assert raw.receipt["views"]["calibrated"]["gain"]["reward"] == pytest.approx(0, abs=1e-4)
    assert not evolve(port=FakeScoringPort(shifted), objective="calibrated").improved


def test_the_calibrated_objective_deploys_its_calibrator():
    config = evolve(objective="calibrated").config
    assert config.tuning("urgent").calibrator.method == "platt"


CHOICE = {"type": "choice", "instructions": "Which desk?", "criteria": ["social", "on call", "pay"]}
SCORE = {"type": "score", "instructions": "How grave?", "criteria": ["Low", "Medium", "High"]}


@pytest.mark.parametrize(
    ("question", "labels", "component"),
    [
        ({"type": "noul", "instructions": "Urgent?"}, "01", "criteria_true"),
        (QUESTION, "01", "instructions"),
        (CHOICE, CHOICE["criteria"], "option_1"),
        (SCORE, "012", "level_1"),
    ],
)
def test_a_named_part_grows_and_the_others_stay(question, labels, component):
    result = evolve(
        make_rows(labels=labels), {"questions": {"q": question}}, components=[component]
    )
    seed, evolved = result.seed_parts, result.evolved_parts
    assert result.improved
    assert [part for part in evolved if evolved[part] != seed[part]] == [component]
    if question is SCORE:
        assert result.config.questions["q"].names == SCORE["criteria"]


@pytest.mark.parametrize(
    ("component", "hint"),
    [("option_block", "Question:"), ("context_template", "Message:"), ("framing_preamble", "the")],
)
def test_a_template_evolves_and_is_tied_to_its_format(component, hint):
    port = FakeScoringPort(reader(lambda wording: hint in wording.replace("with the", "")))
    result = evolve(port=port, components=component)
    parts = result.config.tuning("urgent").text_parts
    assert result.improved
    assert hint in getattr(parts, component)
    assert parts.format == "letters-v1"


def test_with_the_classifier_format_other_questions_stay_in_the_prompt():
    config = {"questions": {"urgent": QUESTION, "desk": CHOICE}}
    rows = [row | {"gold": {"urgent": row["gold"]}} for row in make_rows()]
    port = FakeScoringPort(lambda p: [1 / len(p.controls)] * len(p.controls))
    with Judge(config, port=port, format="classifier-v1", cache=False) as judge:
        receipt = evolve_wording(rows, judge=judge, question="urgent", budget=100).receipt
        asked = {prompt.text for prompt in port.prompts}
        port.prompts.clear()
        judge_rows(rows, judge=judge, split="held_out")
    assert list(receipt.metrics) == ["urgent"]
    assert {prompt.text for prompt in port.prompts} <= asked


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": "criteria_maybe"}, "Valid ones: instructions, criteria, criteria_true"),
        ({"components": "no_thinking_prefill"}, "can never evolve"),
        ({"components": "control_token_rule"}, "can never evolve"),
        ({"components": ""}, "at least one"),
        ({"budget": 5}, "at least 100"),
        ({"objective": "best"}, "raw or calibrated"),
        ({"question": "urgnet"}, "Did you mean 'urgent'"),
        (
            {"rows": [r for r in make_rows() if r["split"] != "held_out"] + make_rows()[2:3]},
            "has 1 of",
        ),
    ],
)
def test_bad_input_is_refused_before_any_call(options, message):
    port = FakeScoringPort()
    with pytest.raises(InputError, match=message):
        evolve(port=port, **options)
    assert not port.prompts


def test_a_changed_frozen_part_fails_the_run():
    judge = Judge(CONFIG, port=FakeScoringPort())
    question, parts = judge.config.questions["urgent"], judge.text_parts["urgent"]
    components = Components.named("instructions", question, parts, judge.format_name)
    with pytest.raises(FrozenPartError, match="criteria_true"):
        components.check_frozen({**components.seed, "criteria_true": "Other."})


def test_splits_that_share_a_state_or_group_are_repaired():
    rows = make_rows()
    rows[5]["group"] = "thread"
    twin = {"state": rows[3]["state"].upper(), "split": "held_out", "group": "thread"}
    rows.append(rows[3] | twin)
    notes = Notes()
    sizes = evolve(rows, watcher=notes).receipt["search"]["splits"]
    assert sizes == {"train": 82, "validation": 80, "held_out": 79}
    assert "Moved 2 rows" in notes.text


def test_without_splits_they_are_derived():
    rows = [{"text": row["state"], "label": row["gold"]} for row in make_rows()]
    sizes = evolve(rows).receipt["search"]["splits"]
    assert sum(sizes.values()) == 240
    assert min(sizes.values()) > 50


def test_a_reflector_that_repeats_the_part_is_asked_once_a_turn():
    chat = ScriptedChat(QUESTION["criteria"]["true"])
    port = FakeScoringPort(lambda prompt: [0.5, 0.5])
    history = evolve(port=port, reflector=chat, components="criteria_true").receipt["history"]
    reasons = [entry["reason"] for entry in history if entry["edit"] == "reflector"]
    assert reasons == ["unchanged"] * len(chat.requests) != []


@pytest.mark.parametrize(
    "question",
    [
        ' "Must someone act now?"',
        "\n\nMust someone act now?",
        ' "Must someone act now?" Here is my reason.',
    ],
)
def test_a_reflector_competes_and_sees_only_train_rows(question):
    reply = f"Here is a better question:{question}\n\nHere is why it helps."
    rows, chat = make_rows(), ScriptedChat(reply)
    port = FakeScoringPort(reader(lambda wording: "act now" in wording))
    result = evolve(rows, port=port, reflector=chat, components="instructions")
    assert "Must someone act now?" in result.evolved_parts["instructions"]
    assert "Here is" not in result.evolved_parts["instructions"]
    assert {"reflector", "cue_question"} <= {entry["edit"] for entry in result.receipt["history"]}
    shown = {row["split"] for row in rows if f'"{row["state"]}"' in "".join(chat.requests)}
    assert shown == {"train"}
    assert "is taken for" in chat.requests[0]


def test_a_reflectors_explanation_is_no_part_of_its_wording():
    chat = ScriptedChat("Must someone act now?\n\nExplanation: it is clearer.")
    port = FakeScoringPort(reader(lambda wording: "act now" in wording))
    parts = evolve(port=port, reflector=chat, components="instructions").evolved_parts
    assert "act now" in parts["instructions"]
    assert "clearer" not in parts["instructions"]


def test_a_resumed_run_does_not_ask_the_reflector_again():
    port = FakeScoringPort(reader(), model="m")
    first, second = ScriptedChat("Is it bad?", "Is it grave?"), ScriptedChat("Other?")
    runs = [evolve(port=port, cache=True, reflector=chat).receipt for chat in (first, second)]
    assert runs[0].digest == runs[1].digest
    assert first.requests
    assert not second.requests


@pytest.mark.parametrize(
    ("reply", "finished", "reason"),
    [
        (f"Is it like {make_rows()[0]['state'].rsplit(' ', 1)[0].upper()}?", True, "copies_a_row"),
        (f'Is it like "{" ".join(make_rows()[0]["state"].split()[:5])}"?', True, "copies_a_row"),
        ("(nothing)", True, "empty"),
        ("Is it from @dana_k?", True, "personal_details"),
        ("Does it ask to call 0161 496 0000?", True, "personal_details"),
        ("Is it urgent? " + "Think hard. " * 300, True, "too_long"),
        ("<think>The user wants a better", True, "truncated"),
        ("Is this message about an", False, "truncated"),
        ("Is it urgent?<|im_end|>", True, "template_rule"),
        ("Is it urgent? The correct answer is yes.", True, "template_rule"),
    ],
)
def test_a_bad_proposal_is_rejected_unscored_and_stored_as_a_digest(reply, finished, reason):
    port, chat = FakeScoringPort(reader()), ScriptedChat(reply, finished=finished)
    receipt = evolve(port=port, reflector=chat, components="instructions").receipt
    fates = {(e["fate"], e["reason"]) for e in receipt["history"] if e["edit"] == "reflector"}
    assert fates == {("rejected", reason)}
    assert not any(reply.strip() in wording_of(prompt) for prompt in port.prompts)
    assert reply.strip() not in b"".join(receipt.chunks()).decode()
