from enum import StrEnum

import pytest
from pydantic import BaseModel, Field

from typevet.runtime import (
    CandidateTokenSpec,
    Decision,
    DecisionExecutionError,
    SchemaError,
    ScoringValidationError,
    decide_categorical,
)
from typevet.runtime.decisions import compile_decision
from typevet.testing import FakeScoringPort

MOOD = Decision("mood", "How do they feel?", ("glad", "sad"))
GLAD, SAD = CandidateTokenSpec("glad", (7,)), CandidateTokenSpec("sad", (9,))


def decide(port, **changes):
    ask = {"model": "m", "candidates": (GLAD, SAD), "field": MOOD, "context": "It rained."}
    return decide_categorical(scoring_port=port, **ask | changes)


def schema(field):
    return {"type": "object", "properties": {"mood": field}}


def test_a_decision_gives_the_likeliest_value_and_the_table():
    port = FakeScoringPort([0.1, 0.3])
    result = decide(port)
    assert (result.value, result.model) == ("sad", "m")
    assert dict(result.probabilities) == pytest.approx({"glad": 0.25, "sad": 0.75})
    assert port.prompts[0].token_ids == (7, 9)
    assert port.prompts[0].prefix.startswith("<|im_start|>user\nIt rained.\n\nmood: How do they")
    assert port.prompts[0].prefix.endswith("glad or sad only.<|im_end|>\n<|im_start|>assistant\n")


def test_the_prompt_asks_for_the_tokens_that_are_read():
    port = FakeScoringPort()
    lettered = (CandidateTokenSpec("glad", (65,), "A"), CandidateTokenSpec("sad", (66,), "B"))
    assert decide(port, candidates=lettered).value == "glad"
    assert "A → glad\nB → sad" in port.prompts[0].prefix


@pytest.mark.parametrize("flag", [True, False])
def test_a_prefix_is_scored_as_it_is(flag):
    port = FakeScoringPort()
    decide(port, prefix="<s>They feel", inject_prefix=flag)
    assert port.prompts[0].text == "<s>They feel"


def test_a_boolean_schema_gives_a_boolean():
    candidates = (CandidateTokenSpec("true", (1,)), CandidateTokenSpec("False", (2,)))
    port = FakeScoringPort([0.2, 0.8])
    assert decide(port, field=schema({"type": "boolean"}), candidates=candidates).value is False


def test_a_schema_from_pydantic_is_understood():
    class Mood(StrEnum):
        GLAD = "glad"
        SAD = "sad"

    class Reply(BaseModel):
        mood: Mood | None = Field(description="How?")

    expected = Decision("mood", "How?", ("glad", "sad", None))
    assert compile_decision(Reply.model_json_schema()) == expected


@pytest.mark.parametrize(
    "bad",
    [
        {"type": "string"},
        {"properties": {"a": {"type": "boolean"}, "b": {"type": "boolean"}}},
        schema({"type": "string"}),
        schema({"enum": ["only"]}),
        schema({"enum": "ab"}),
        schema({"enum": [["a"], ["b"]]}),
        schema({"enum": [1, "1"]}),
        schema({"enum": [1, 5], "maximum": 3}),
        schema({"$ref": "#/properties/mood"}),
        schema({"$ref": "#/$defs/missing"}),
        schema({"$ref": "other.json"}),
        schema(True),
    ],
)
def test_a_schema_that_is_not_one_categorical_property_is_refused(bad):
    with pytest.raises(SchemaError):
        decide(FakeScoringPort(), field=bad)


@pytest.mark.parametrize(
    "changes",
    [
        {"candidates": (SAD, GLAD)},
        {"candidates": (GLAD,)},
        {"candidates": (GLAD, CandidateTokenSpec("sad", (7,)))},
        {"candidates": (GLAD, CandidateTokenSpec("sad", (8, 9)))},
        {"field": Decision("mood", "How?", ("glad", "sad"), permutations=2)},
        {"inject_prefix": True},
        {"temperature": -1},
        {"model": ""},
    ],
)
def test_a_bad_ask_is_refused_before_any_scoring(changes):
    port = FakeScoringPort()
    with pytest.raises(DecisionExecutionError):
        decide(port, **changes)
    assert not port.prompts


def test_a_reply_that_is_no_answer_raises():
    with pytest.raises(ScoringValidationError, match="not a probability"):
        decide(FakeScoringPort([7.0, 0.1]))
