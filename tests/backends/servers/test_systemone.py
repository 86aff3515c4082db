import pytest

from tests.backends.servers.samples import SPAM, TEAM, judged, on_rows, picture
from tests.stub_server import Reply, SystemOne
from typevet import InputError, Judge

QUESTIONS = {
    "late": {"type": "noul", "instructions": "Delayed?", "criteria": {"true": "overdue"}},
    "team": {
        "type": "choice",
        "instructions": "Owner?",
        "criteria": {"sales": "orders", "post": None},
    },
    "mood": {"type": "score", "instructions": "Anger?", "criteria": ["low", "high"]},
}
REPLY = {
    "model": "judge-1",
    "usage": {"input_tokens": 90, "output_tokens": 0},
    "answers": {
        "mood": {"type": "score", "score": 0.25, "probabilities": {"1": 0.25, "0": 0.75}},
        "team": {"type": "choice", "choice": "post", "probabilities": {"post": 0.8, "sales": 0.2}},
        "late": {"type": "noul", "noul": 0.3},
    },
}


def test_one_call_answers_every_question_and_the_cache_keeps_it_exactly():
    with SystemOne(intercept=on_rows(REPLY)) as server:
        for tokens in (90, 0):
            with Judge({"questions": QUESTIONS}, url=server.url) as judge:
                response = judge.judge({"text": "row 1"})
            assert response.answers["late"].noul == 0.3
            assert response.answers["team"].probabilities == {"sales": 0.2, "post": 0.8}
            assert response.answers["mood"].score == 0.25
            assert response.input_tokens == judge.port.usage.input_tokens == tokens
        (call,) = server.asked("row 1")
    assert call.path == "/v1/systemone"
    assert call.body == {"model": "judge-1", "state": {"text": "row 1"}, "questions": QUESTIONS}


def test_another_option_order_is_a_cache_miss():
    turned = {"team": TEAM["questions"]["team"] | {"criteria": ["tech", "sales", "post"]}}
    with SystemOne() as server:
        for config in (TEAM, {"questions": turned}):
            assert sum(judged(server, ["row 1"], config)[0].distribution) == pytest.approx(1)
        assert len(server.asked("row 1")) == 2


@pytest.mark.parametrize("value", [7.0, -0.1, float("nan"), float("inf")])
def test_a_value_that_is_no_probability_is_refused(value):
    reply = {"answers": {"spam": {"type": "noul", "noul": value}}}
    with SystemOne(intercept=on_rows(reply)) as server:
        assert judged(server, ["row 1"])[0].code == "bad_probability"


def test_shares_that_do_not_add_up_are_refused():
    reply = {"answers": {"team": {"probabilities": {"post": 0.5, "sales": 0.2, "tech": 0.1}}}}
    with SystemOne(intercept=on_rows(reply)) as server:
        assert judged(server, ["row 1"], TEAM)[0].code == "bad_probability"


@pytest.mark.parametrize(
    ("status", "detail", "code"),
    [
        (400, {"error_type": "max_tokens_exceeded"}, "too_long"),
        (422, [{"loc": ["state"], "msg": "Field required", "input": "row 1"}], "rejected"),
    ],
)
def test_a_refusal_loses_one_row(status, detail, code):
    def intercept(call):
        return Reply(status, {"detail": detail}) if "row 1" in call.text else None

    with SystemOne(intercept=intercept) as server:
        error, answer = judged(server, ["row 1", "row 2"])
    assert error.code == code
    assert "row 1" not in error.message
    assert 0 <= answer.noul <= 1


def test_an_image_is_an_asset_that_the_state_names():
    with SystemOne() as server, Judge(SPAM, url=server.url) as judge:
        judge.judge("row 1", media=[picture("red")])
        body = server.calls[-1].body
    ((name, asset),) = body["assets"].items()
    assert name in body["state"]
    assert asset == {"type": "image", "format": "png", "data_base64": picture("red").base64()}


def test_a_server_that_ignores_assets_is_refused():
    with SystemOne(intercept=lambda call: call.body.pop("assets", None) and None) as server:
        with Judge(SPAM, url=server.url) as judge, pytest.raises(InputError, match="text only"):
            judge.judge("row 1", media=[picture("red")])
        assert not server.asked("row 1")


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        (SPAM, {"orders": 2}),
        (SPAM, {"format": "controls-v1"}),
        (SPAM | {"text_parts": {"framing_preamble": "Be strict."}}, {}),
    ],
)
def test_what_the_server_would_not_read_is_refused(config, settings):
    with SystemOne() as server, pytest.raises(InputError, match="its own prompts"):
        judged(server, ["row 1"], config, **settings)
