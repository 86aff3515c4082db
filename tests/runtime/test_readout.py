"""Option orders and long Choices, against fake models whose preferences are known."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from typevet.config.model import Config
from typevet.errors import InputError, RowError
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows


def choice(count):
    criteria = {f"item{n}": "" for n in range(count)}
    return {"type": "choice", "instructions": "Which?", "criteria": criteria}


def shown(prompt):
    return [int(number) for number in re.findall(r"item(\d+)", prompt.text)]


def consistent(weights, room=255):
    """Keeps the same odds between two options wherever it sees them, and has a small context."""

    def reply(prompt):
        options = shown(prompt)
        if len(options) > room:
            return RowError("too_long", "It does not fit.")
        return [weights[at] / sum(weights[other] for other in options) for at in options]

    return FakeScoringPort(reply)


def answer(question, port, **chosen):
    with Judge(Config.of({"q": question}), port=port, cache=False, **chosen) as judge:
        return judge.judge("Hello").answers["q"]


def prefers_the_first(prompt):
    others = len(prompt.controls) - 1
    return [0.7, *[0.3 / others] * others]


@settings(max_examples=15)
@given(
    weights=st.integers(2, 255).flatmap(
        lambda count: st.lists(st.floats(0.01, 100), min_size=count, max_size=count)
    ),
    room=st.sampled_from([2, 3, 7, 255]),
    form=st.sampled_from(["letters-v1", "controls-v1"]),
    orders=st.integers(1, 2),
)
def test_rounds_recover_a_consistent_models_distribution(weights, room, form, orders):
    read = answer(choice(len(weights)), consistent(weights, room), format=form, orders=orders)
    assert read.distribution == pytest.approx([weight / sum(weights) for weight in weights])


def test_255_options_are_read_and_256_refused():
    port = consistent([1] * 254 + [746])
    assert answer(choice(255), port, format="letters-v1").confidence == pytest.approx(0.746)
    with pytest.raises(InputError, match="255"):
        answer(choice(256), port)


def test_rounds_cope_with_a_model_that_is_certain():
    def certain(prompt):
        return [float(at == max(shown(prompt))) for at in shown(prompt)]

    read = answer(choice(100), FakeScoringPort(certain))
    assert (read.label, read.confidence) == ("item99", 1)


def test_a_row_that_is_too_long_by_itself_is_not_split_further():
    port = consistent([1] * 20, room=0)
    with pytest.raises(RowError, match="does not fit"):
        answer(choice(20), port)
    assert [len(shown(prompt)) for prompt in port.prompts] == [20, 2]


def test_one_failed_heat_fails_the_row():
    def reply(prompt):
        count = len(prompt.controls)
        return RowError("odd", "No.") if 60 in shown(prompt) else [1 / count] * count

    with pytest.raises(RowError, match="No"):
        answer(choice(77), FakeScoringPort(reply))


def test_all_orders_cancel_a_bias_for_a_position():
    one = answer(choice(3), FakeScoringPort(prefers_the_first))
    assert (one.confidence, one.flipped) == (pytest.approx(0.7), None)
    port = FakeScoringPort(prefers_the_first)
    every = answer(choice(3), port, orders=9)
    assert (every.distribution, every.flipped) == (pytest.approx([1 / 3] * 3), True)
    assert len(port.prompts) == 3


def test_a_scale_is_only_reversed():
    port = consistent([1, 2, 5])
    scale = {"type": "score", "instructions": "How?", "criteria": ["item0", "item1", "item2"]}
    read = answer(scale, port, orders=3)
    assert sorted(map(shown, port.prompts)) == [[0, 1, 2], [2, 1, 0]]
    assert (read.distribution, read.flipped) == (pytest.approx([1 / 8, 2 / 8, 5 / 8]), False)


def test_the_receipt_has_the_flip_rate_and_names_the_orders():
    def reply(prompt):
        return prefers_the_first(prompt) if "vague" in prompt.state else shares(prompt)

    def shares(prompt):
        return [0.9 if at == 1 else 0.1 for at in shown(prompt)]

    rows = [{"state": state, "gold": "item1"} for state in ("vague", "one", "two", "three")]
    with Judge(Config.of({"q": choice(2)}), port=FakeScoringPort(reply), orders=2) as judge:
        assert judge_rows(rows, judge=judge).metrics["q"]["flip_rate"] == 0.25
        assert judge.identity["orders"] == 2


def test_an_overlooked_option_that_the_row_names_gets_a_second_reading():
    question = choice(77)
    question["criteria"]["item40"] = "A lost parcel."

    def careless_in_long_lists(prompt):
        options = shown(prompt)
        right = 0.01 if len(options) > 12 else 99
        weights = [right if at == 40 else 1 for at in options]
        return [weight / sum(weights) for weight in weights]

    port = FakeScoringPort(careless_in_long_lists)
    with Judge(Config.of({"q": question}), port=port, format="letters-v1") as judge:
        assert judge.judge("Where are my parcels?").answers["q"].label == "item40"
        assert judge.judge("Hello").answers["q"].label != "item40"


def test_the_shipped_template_puts_all_the_shared_text_first():
    port = FakeScoringPort()
    with Judge(Path(__file__).parents[2] / "configs" / "question-first.toml", port=port) as judge:
        judge.judge_many(["One", "Two"])
    first, second = (prompt.text for prompt in port.prompts)
    assert first.removesuffix("One") == second.removesuffix("Two")
