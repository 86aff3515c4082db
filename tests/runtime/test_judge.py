import pytest

from typevet import InputError, Judge, judge_rows
from typevet.testing import FakeScoringPort

FIRST = {"type": "noul", "instructions": "Is it late?"}


def test_a_state_is_read_as_it_would_be_in_a_row():
    state, port = " cafe\u0301\u00a0open\r\nnow\n", FakeScoringPort()
    judge = Judge({"questions": {"late": FIRST}}, port=port, cache=False)
    judge.judge(state)
    judge.judge_many([state])
    judge_rows([{"state": state}], judge=judge)
    assert [prompt.state for prompt in port.prompts] == ["café open\nnow"] * 3


def test_a_fit_lapses_with_another_question_only_where_the_judge_sees_that_one():
    def judge(other, format, **tuning):
        questions = {"late": FIRST | tuning, "other": {"type": "noul", "instructions": other}}
        return Judge({"questions": questions}, port=FakeScoringPort(model="m"), format=format)

    def after_rewording(format):
        before = judge("Is it rude?", format)
        fitted = {"judge": before.digest, "wording": before.wording_digest("late")}
        return judge("Is it kind?", format, threshold=0.2, fitted=fitted).judge("Hello")

    assert after_rewording("letters-v1").answers["late"].threshold == 0.2
    with pytest.raises(InputError, match="another wording"):
        after_rewording("classifier-v1")
