import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet.errors import InputError
from typevet.prompts.classifier import canonical
from typevet.questions.types import Choice
from typevet.runtime.classifier.plan import DEFAULT_TEMPLATE_VERSION, prepare_prompt
from typevet.runtime.classifier.request import ClassifierRequest
from typevet.runtime.classifier.response import build_answers, build_response
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort

COLOR = {
    "type": "choice",
    "instructions": "What color is the bicycle?",
    "criteria": {"red": None, "blue": None},
}
NOUL = {"type": "noul", "instructions": "Is it new?"}
RED = 1 / (1 + math.exp(-2))


def request(**changed):
    return {
        "model": "my-model",
        "state": "The bicycle is red.",
        "questions": {"color": COLOR},
    } | changed


def plan_for(question, **changed):
    return prepare_prompt(request(questions={"q": question}, **changed))


def score(levels):
    return {"type": "score", "instructions": "How?", "criteria": [f"l{n}" for n in range(levels)]}


def choice(options):
    return COLOR | {"criteria": {f"o{n}": None for n in range(options)}}


def test_the_bicycle_example():
    plan = prepare_prompt(request())
    logits = {plan.questions[0].branch_id: {"A": 3.0, "B": 1.0}}
    assert build_response(plan, logits, input_tokens=123) == {
        "model": "my-model",
        "answers": {
            "color": {
                "type": "choice",
                "choice": "red",
                "confidence": pytest.approx(RED),
                "probabilities": pytest.approx({"red": RED, "blue": 1 - RED}),
            }
        },
        "usage": {"input_tokens": 123, "output_tokens": 0},
    }


def test_a_plan_has_one_branch_for_each_question_and_one_prefix_for_all():
    plan = prepare_prompt(request(questions={"c": COLOR, "n": NOUL, "s": score(3), "l": score(11)}))
    assert [(b.branch_id, b.question_id, b.answer_prefix) for b in plan.questions] == [
        ("0", "c", '{"answer": "'),
        ("1", "n", '{"answer": '),
        ("2", "s", '{"answer": '),
        ("3", "l", '{"answer": "'),
    ]
    labels = ["".join(branch.output_labels) for branch in plan.questions]
    assert labels == ["AB", "123456789", "012", "ABCDEFGHIJK"]
    assert plan.questions[0].answer_labels == {"A": "red", "B": "blue"}
    assert plan.questions[3].answer_labels["K"] == "10"
    assert plan.system_prompt_prefix == plan_for(NOUL, state={"a": 1}).system_prompt_prefix


def test_the_documented_assembly_is_what_the_judge_sends():
    questions = {"c": COLOR, "n": NOUL}
    state = {"b": "é", "a": [1]}
    plan = prepare_prompt(request(state=state, questions=questions))
    judge = Judge({"questions": questions}, port=FakeScoringPort(), format="classifier-v1")
    with judge:
        sent = judge.port.prompts(judge.case(state))
    assert canonical(state) == '{"a":[1],"b":"é"}'
    for branch in plan.questions:
        (prompt,) = sent[branch.question_id]
        assert [turn.text for turn in prompt.messages] == [
            plan.system_prompt_prefix + plan.prefix_instruction,
            f"State:\n{canonical(state)}\n\n{plan.suffix_instruction}{branch.instruction}",
        ]
        assert (prompt.answer_prefix, prompt.controls) == (
            branch.answer_prefix,
            branch.output_labels,
        )


def test_a_plan_keeps_its_labels_when_its_request_is_reused():
    request = ClassifierRequest(model="m", state="x", questions={"q": Choice(criteria=["a", "b"])})
    plan = prepare_prompt(request)
    request.questions["q"] = Choice(criteria=["y", "z"])
    assert build_answers(plan, {"0": [1.0, 2.0]})["q"]["choice"] == "b"


def test_versions():
    assert prepare_prompt(request(version="v9")).version == DEFAULT_TEMPLATE_VERSION == "v1"
    assert prepare_prompt(ClassifierRequest(**request()), version="v1") == prepare_prompt(request())
    with pytest.raises(ValueError, match="Unknown template version"):
        prepare_prompt(request(), version="v2")


def test_long_choices_take_letters_then_the_pairs_that_are_one_token():
    assert plan_for(choice(50)).questions[0].output_labels[-2:] == ("w", "x")
    long = request(questions={"q": choice(255)})
    (branch,) = prepare_prompt(long, is_one_token=lambda pair: pair != "AB").questions
    assert branch.output_labels[:2] == ("AA", "AC")
    assert len(set(branch.output_labels)) == 255
    with pytest.raises(InputError, match="only 26 capital pairs"):
        prepare_prompt(long, is_one_token=lambda pair: pair[0] == "A")


@pytest.mark.parametrize(
    ("changed", "place"),
    [
        ({"model": ""}, "model"),
        ({"state": None}, "exactly one"),
        ({"messages": [{"role": "user", "content": "hi"}]}, "exactly one"),
        ({"state": None, "messages": []}, "messages"),
        ({"state": None, "messages": [{"role": "tool", "content": "x"}]}, "messages.0.role"),
        ({"state": None, "messages": [{"role": "user", "content": None}]}, "messages.0.content"),
        ({"state": 7}, "state: Input should be text, an object or a list"),
        ({"state": {"a": math.nan}}, "not finite"),
        ({"state": ["\ud83d"]}, "Unicode"),
        ({"questions": {}}, "questions"),
        ({"questions": {"": NOUL}}, "questions"),
        ({"questions": {str(n): NOUL for n in range(257)}}, "256"),
        ({"questions": {"q": NOUL | {"gold": 1}}}, "gold"),
        ({"questions": {"q": NOUL | {"instructions": [math.inf]}}}, "not finite"),
        ({"questions": {"q": NOUL | {"criteria": {"maybe": "x"}}}}, "maybe"),
        ({"questions": {"q": {"type": "box"}}}, "box"),
        ({"questions": {"q": choice(1)}}, "criteria"),
        ({"questions": {"q": choice(256)}}, "255"),
        ({"questions": {"q": score(51)}}, "50"),
        ({"options": {"choice_mode": "letters"}}, "choice_mode"),
        ({"options": {"score_mode": "digits"}}, "score_mode"),
        ({"options": {"score_format": "json"}}, "score_format"),
        ({"options": {"raw_logits": "yes"}}, "raw_logits"),
    ],
)
def test_a_bad_request_is_refused_with_its_place(changed, place):
    with pytest.raises(InputError, match=place):
        prepare_prompt(request(**changed))


def test_unknown_top_level_fields_are_ignored_and_a_state_may_be_empty():
    assert prepare_prompt(request(temperature=2)) == prepare_prompt(request())
    assert prepare_prompt(request(state="")).request.state == ""


@pytest.mark.parametrize(("rating", "noul"), [(1, 0.01), (3, 0.255), (5, 0.5), (9, 0.99)])
def test_a_rating_maps_to_a_noul(rating, noul):
    logits = {"0": {str(n): 0.0 if n == rating else -1e4 for n in range(1, 10)}}
    assert build_answers(plan_for(NOUL), logits)["q"] == {
        "type": "noul",
        "noul": pytest.approx(noul),
    }


@pytest.mark.parametrize("levels", [4, 12])
def test_a_score_is_the_expected_level(levels):
    logits = [-1e4] * (levels - 2) + [math.log(3), 0.0]
    answer = build_answers(plan_for(score(levels)), {"0": logits})["q"]
    assert answer["score"] == pytest.approx(levels - 1.75)
    assert answer["confidence"] == pytest.approx(0.75)
    assert answer["legend"]["1"] == "l1"
    assert list(answer["probabilities"]) == [str(level) for level in range(levels)]


def test_diagnostics_and_raw_logits_each_need_asking_for():
    questions = {"c": choice(3), "s": score(2), "n": NOUL}
    logits = {"0": [0.0, 1.0, 1.0], "1": [0.0, 0.0], "2": [2.0] * 9}
    plain = prepare_prompt(request(questions=questions))
    raw = prepare_prompt(request(questions=questions, options={"raw_logits": True}))
    assert build_answers(raw, logits) == build_answers(plain, logits)
    assert '"logits"' not in json.dumps(build_answers(plain, logits, advanced=True))
    response = build_response(raw, logits, input_tokens=1, advanced=True)
    c, s, n = response["answers"].values()
    assert response["metadata"]["template_version"] == "v1"
    assert (c["choice"], c["ties"], c["margin"], c["calibrated"]) == ("o1", ["o1", "o2"], 0, False)
    assert c["logits"] == {"o0": 0, "o1": 1, "o2": 1}
    assert s["variance"] == pytest.approx(0.25)
    assert n["rating"]["logits"]["9"] == 2
    moments = [n["rating"][key] for key in ("expected_score", "variance", "entropy")]
    assert moments == pytest.approx([5, 20 / 3, math.log(9)])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=9, max_size=9))
def test_any_finite_logits_give_json_within_range(values):
    plan = prepare_prompt(request(questions={"n": NOUL, "s": score(9)}))
    answers = build_answers(plan, {"0": values, "1": values}, advanced=True)
    assert json.loads(json.dumps(answers, allow_nan=False)) == answers
    assert 0.01 <= answers["n"]["noul"] <= 0.99
    assert answers["n"]["noul"] == pytest.approx(0.01 + 0.1225 * answers["s"]["score"])


VOCABULARY = np.zeros(100)


@pytest.mark.parametrize(
    ("logits", "token_ids", "message"),
    [
        ({}, None, "lack the branch '0'"),
        ({"0": [1.0, 2.0], "1": [1.0, 2.0]}, None, "unexpected branch"),
        ({"0": {"A": 1.0}}, None, "lack the label 'B'"),
        ({"0": {"A": 1.0, "B": 1.0, "C": 1.0}}, None, "unexpected label 'C'"),
        ({"0": {"A": 1.0, "B": math.nan}}, None, "finite"),
        ({"0": {"A": 1.0, "B": -math.inf}}, None, "finite"),
        ({"0": {"A": 1.0, "B": "2"}}, None, "finite"),
        ({"0": np.zeros((1, 2))}, None, "one position"),
        ({"0": VOCABULARY}, None, "needs token_ids"),
        ({"0": VOCABULARY}, {}, "needs token_ids"),
        ({"0": VOCABULARY}, {"0": {"A": 1}}, "lack the label 'B'"),
        ({"0": VOCABULARY}, {"0": {"A": 1, "B": 1}}, "share"),
        ({"0": VOCABULARY}, {"0": {"A": 1, "B": 100}}, "0 to 99"),
        ({"0": VOCABULARY}, {"0": {"A": 1, "B": -1}}, "0 to 99"),
        ({"0": VOCABULARY}, {"0": {"A": 0, "B": True}}, "integer"),
        ({"0": VOCABULARY}, {"0": {"A": 1, "B": 2, "C": 3}}, "unexpected label"),
        ({"0": VOCABULARY}, {"0": {"A": 1, "B": 2}, "7": {}}, "branch ids"),
        ({"0": {"A": 1.0, "B": 1.0}}, {"0": {"A": 1, "B": 2}}, "vocabulary vector"),
    ],
)
def test_bad_logits_are_refused(logits, token_ids, message):
    with pytest.raises(InputError, match=message):
        build_answers(prepare_prompt(request()), logits, token_ids=token_ids)


def test_usage_is_a_count():
    with pytest.raises(InputError, match="input_tokens"):
        build_response(prepare_prompt(request()), {"0": [0.0, 0.0]}, input_tokens=-1)


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_tensors_with_gradients_answer_as_floats_do(dtype):
    import torch

    plan = prepare_prompt(request())
    wanted = build_response(plan, {"0": {"A": 3.0, "B": 1.0}}, input_tokens=123)
    vocabulary = torch.zeros(100, dtype=getattr(torch, dtype))
    vocabulary[42], vocabulary[73], vocabulary[0] = 3.0, 1.0, math.nan
    vocabulary.requires_grad_()
    for logits, ids in [
        (vocabulary, {"0": {"A": 42, "B": 73}}),
        (vocabulary[[42, 73]], None),
        ({"B": vocabulary[73], "A": vocabulary[42]}, None),
    ]:
        response = build_response(plan, {"0": logits}, token_ids=ids, input_tokens=123)
        assert json.loads(json.dumps(response)) == wanted
    for bad in (torch.tensor([3, 1]), vocabulary[:2], vocabulary[None, 1:3]):
        with pytest.raises(InputError):
            build_answers(plan, {"0": bad})
