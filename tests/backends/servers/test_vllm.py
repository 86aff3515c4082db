import pytest

from tests.backends.servers.samples import SPAM, TEAM, judged, on_rows
from tests.stub_server import Vllm, refuse
from typevet import InputError, Judge

# The third option is outside the top 20, and too likely to ignore.
CROWDED = {"0": 0.06, "1": 0.04, "2": 0.02} | dict.fromkeys("abcdefghijklmnopqrstuv", 0.04)
CROWDED |= {"1": 0.05, "v": 0.03}
EXACT = pytest.approx([share / 0.13 for share in (0.06, 0.05, 0.02)])


def test_every_option_is_read_in_one_call_with_thinking_off():
    with Vllm(shares=lambda text: CROWDED) as server:
        (answer,) = judged(server, ["row 1"], TEAM)
        (call,) = server.asked("row 1")
    assert list(answer.distribution) == EXACT
    assert answer.off_option_mass == pytest.approx(0.87)
    assert call.body["logprob_token_ids"] == [ord("0"), ord("1"), ord("2")]
    assert call.body["chat_template_kwargs"] == {"enable_thinking": False}
    assert call.body["logprobs"] is True


def test_a_server_that_ignores_token_ids_gives_the_same_answer():
    with Vllm(shares=lambda text: CROWDED) as server:
        server.takes_token_ids = False
        (answer,) = judged(server, ["row 1"], TEAM)
    assert list(answer.distribution) == EXACT
    assert answer.bounded == ()


def test_a_value_taken_after_the_mask_is_not_believed():
    with Vllm(shares=lambda text: CROWDED) as server:
        server.takes_token_ids, server.masks_before_reporting = False, True
        assert judged(server, ["row 1"], TEAM)[0].code == "unreported_option"


def test_options_at_the_floor_are_no_answer():
    with Vllm(shares=lambda text: {"x": 0.9, "y": 0.1}) as server:
        assert judged(server, ["row 1"])[0].code == "low_option_mass"


def test_a_prefill_keeps_its_last_space():
    seen = []

    def shares(text):
        seen.append(text)
        return dict.fromkeys("123456789", 1 / 9)

    with Vllm(shares=shares) as server:
        (answer,) = judged(server, ["row 1"], format="classifier-v1")
    assert seen[-1].endswith('{"answer": ')
    assert answer.noul == pytest.approx(0.5)


def test_an_overflow_is_a_row_that_is_too_long():
    overflow = refuse(400, "This model's maximum context length is 4096 tokens.")
    with Vllm(intercept=on_rows(overflow)) as server:
        assert judged(server, ["row 1"])[0].code == "too_long"


def test_a_misspelt_model_gets_a_suggestion():
    with Vllm() as server, pytest.raises(InputError, match="Did you mean 'judge-1'"):
        Judge(SPAM, url=server.url, model="judge1")


def test_a_control_of_two_tokens_is_refused_before_scoring():
    def split(call):
        return {"tokens": [10, 1, 2]} if call.body.get("prompt") == "\n1" else None

    with Vllm(intercept=split) as server:
        with pytest.raises(InputError, match="not one distinct token"):
            judged(server, ["row 1"])
        assert not server.asked("row 1")
