import hashlib

import pytest

from typevet.errors import InputError
from typevet.prompts.prompt import Case, Message
from typevet.questions.media import ImageInput
from typevet.questions.parts import question_from_parts, question_mapping
from typevet.questions.types import Choice, Noul, Score
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort

QUESTIONS = {
    "late": Noul(instructions="Is it late?", criteria={"true": "Overdue."}),
    "team": Choice(instructions="Whose is it?", criteria={"post": None, "sales": "Orders."}),
    "mood": Score(instructions={"rate": "anger"}, criteria=["low", "mid", "high"]),
}


def judged(questions, reply=None, config=None, case=None, **settings):
    port = FakeScoringPort(reply, sees_images=True)
    config = {"questions": questions} | (config or {})
    with Judge(config, port=port, format="classifier-v1", cache=False, **settings) as judge:
        (response,) = judge.judge_many([case or "Parcel is late."])
    return response.raise_for_errors().answers, port.prompts


def test_the_released_text_never_changes():
    text = "\0".join(sorted(prompt.text for prompt in judged(QUESTIONS)[1]))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "9b2c64971ba5cd22"


@pytest.mark.parametrize("orders", [1, 2])
def test_a_noul_is_the_expected_rating_in_either_order(orders):
    answers, prompts = judged({"q": QUESTIONS["late"]}, [0] * 6 + [0.5, 0, 0.5], orders=orders)
    assert answers["q"].noul == pytest.approx(0.8675)
    assert len(prompts) == orders


def test_a_level_keeps_its_index_when_the_scale_is_shown_upside_down():
    def says_two(prompt):
        return [float(control == "2") for control in prompt.controls]

    answers, prompts = judged({"q": QUESTIONS["mood"]}, says_two, orders=2)
    assert answers["q"].distribution == (0, 0, 1)
    assert all('"description":"high","label":"2"' in prompt.text for prompt in prompts)


def test_a_choice_of_over_fifty_is_read_in_rounds():
    def finds_the_last(prompt):
        hits = [
            f'"answer":"o76","description":null,"label":"{c}"' in prompt.text
            for c in prompt.controls
        ]
        return [0.9 if hit else 0.001 if any(hits) else 0.01 for hit in hits]

    question = Choice(criteria=[f"o{n}" for n in range(77)])
    assert judged({"q": question}, finds_the_last)[0]["q"].choice == "o76"


def test_a_prompt_holds_its_siblings_instructions_but_not_their_criteria():
    prompts = judged(QUESTIONS)[1]
    assert len({prompt.messages[0].text for prompt in prompts}) == 1
    late = next(prompt for prompt in prompts if "Overdue." in prompt.text)
    assert '["Is it late?","Whose is it?",{"rate":"anger"}]' in late.text
    assert "Orders." not in late.text


def test_evolved_wording_reaches_the_prompt():
    seed = Score(instructions="Anger?", criteria=["low", "high"])
    parts = question_mapping(seed) | {"instructions": "How cross?", "level_1": "Shouts."}
    config = {"text_parts": {"framing_preamble": "You sort the post."}}
    (prompt,) = judged({"q": question_from_parts(seed, parts)}, config=config)[1]
    system, user = (turn.text for turn in prompt.messages)
    assert "You sort the post." in system
    assert user.count("Question: How cross?") == user.count('"high: Shouts."') == 2


def test_templates_of_other_formats_are_refused():
    config = {"text_parts": {"context_template": "{field_block} {context}"}}
    with pytest.raises(InputError, match="has no context_template"):
        judged(QUESTIONS, config=config)


@pytest.mark.parametrize("system", [(), (Message("system", ("Be kind.",)),)])
def test_a_conversation_is_kept_and_the_question_is_a_new_turn(system):
    history = (Message("user", ("Look", ImageInput(b"x"))), Message("assistant", ("Seen.",)))
    case = Case("", {"q": QUESTIONS["late"]}, messages=system + history)
    (prompt,) = judged({}, case=case)[1]
    assert [turn.role for turn in prompt.messages] == ["system", "user", "assistant", "user"]
    assert prompt.messages[1:3] == history
    assert prompt.messages[0].text.endswith("\n\nBe kind.") == bool(system)
    assert "State:" not in prompt.text
