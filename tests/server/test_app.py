import io
import json
import math
from base64 import b64encode

import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.routing import Mount

from typevet.errors import BackendError, InputError, RowError
from typevet.runtime.judge import Judge
from typevet.server import create_app
from typevet.testing import FakeScoringPort
from typevet.workflows.judging import judge_rows

JSON = {"content-type": "application/json"}


def tuned(questions):
    calibrator = {"method": "temperature", "temperature": 2.0}
    late = questions["late"] | {"calibrator": calibrator, "threshold": 0.7, "abstain_below": 0.6}
    return {"questions": {"late": late | {"text_parts": {"framing_preamble": "You sort post."}}}}


def test_a_state_alone_gets_the_tuned_question_and_its_receipts_digests(served, questions):
    client = served([0.2, 0.8], tuned(questions))
    reply = client.ask(state="Parcel is late.").json()
    late = reply["answers"]["late"]
    assert late["noul"] == pytest.approx(2 / 3)
    assert (late["value"], late["threshold"], late["calibrated"]) == (False, 0.7, True)
    assert late["abstained"] is True
    assert late["wording"] == client.judge.wording_digest("late")
    assert "You sort post." in client.port.prompts[0].text
    receipt = judge_rows([{"state": "Parcel is late.", "gold": "1"}], judge=client.judge)
    assert reply["digests"] == {k: v for k, v in receipt.header["digests"].items() if k != "data"}


@pytest.mark.parametrize(
    "state", [" Late.\n", "One.\r\nTwo.", "10\xa0kg", "Cafe\u0301", {"b": ["e\u0301 "], "a": 1.0}]
)
def test_a_state_is_read_as_a_row_is(served, questions, state):
    client = served()
    judge_rows([{"state": state}], judge=client.judge)
    of_the_row = list(client.port.prompts)
    for asked in (None, questions):
        client.port.prompts.clear()
        assert client.ask(state=state, questions=asked).is_success
        assert client.port.prompts == of_the_row


def test_images_follow_the_text_and_not_the_order_of_assets(served, png):
    client, blue = served(), io.BytesIO()
    Image.new("RGB", (8, 8), "blue").save(blue, "PNG")
    images = {"@a": blue.getvalue(), "@z": png}
    assets = {name: {"data_base64": b64encode(data).decode()} for name, data in images.items()}
    for state, read in [
        ("@z\n@a\nAlike?\nSay.", "Alike?\nSay."),
        (["@z", "@a", "Alike?"], "Alike?"),
        (["@z", "@a"], ""),
        ("Is @z like @a?", "Is [image 1] like [image 2]?"),
    ]:
        assert client.ask(state=state, assets=assets).is_success
        prompt = client.port.prompts[-1]
        assert (prompt.state, [image.data for image in prompt.media]) == (read, [png, images["@a"]])


def test_a_requests_own_question_is_never_calibrated(served, questions):
    client = served([0.2, 0.8], tuned(questions))
    reply = client.ask(state="x", questions={"late": questions["late"]}).json()
    late = reply["answers"]["late"]
    assert (late["noul"], late["value"], late["calibrated"]) == (pytest.approx(0.8), True, False)
    assert "wording" not in late
    assert list(reply["digests"]) == ["judge"]


def test_numbers_fitted_for_another_judge_are_not_served(questions):
    config = tuned(questions)
    config["questions"]["late"]["fitted"] = {"judge": "sha256:0", "wording": "sha256:0"}
    with Judge(config, port=FakeScoringPort()) as judge, pytest.raises(InputError, match="Refit"):
        create_app(judge)


def test_each_route_has_its_own_confidence(served, questions):
    client = served(lambda prompt: [0.8, 0.2] if len(prompt.controls) == 2 else [0.7, 0.2, 0.1])
    for route, team, mood in [("/v1/systemone", 0.6, 0.4), ("/v1/classifier", 0.8, 0.7)]:
        answers = client.post(route, json={"state": "x", "seed": 1}).json()["answers"]
        assert answers["team"]["confidence"] == pytest.approx(team)
        assert answers["mood"]["confidence"] == pytest.approx(mood)
        assert answers["mood"]["score"] == pytest.approx(0.4)


def test_a_conversation_with_an_image_keeps_its_turns(served, questions, png):
    port = FakeScoringPort(sees_images=True)
    client = served(judge=Judge({}, port=port, format="classifier-v1", cache=False))
    image = {"url": f"data:image/png;base64,{b64encode(png).decode()}"}
    messages = [
        {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": [{"type": "image_url", "image_url": image}]},
    ]
    body = {"messages": messages, "questions": {"q": questions["late"]}}
    assert client.post("/v1/classifier", json=body).json()["answers"]["q"]["noul"] == pytest.approx(
        0.5
    )
    assert [turn.role for turn in port.prompts[-1].messages] == ["system", "user", "user"]
    assert [seen.data for seen in port.prompts[-1].media] == [png]
    assert "no questions" in client.ask(state="x").json()["detail"]["message"]


def test_no_file_is_read_and_no_url_fetched(served, listen, tmp_path, png):
    fetched = []

    async def bait(scope, receive, send):
        fetched.extend([scope["path"]] if scope["type"] == "http" else [])

    client, picture = served(), tmp_path / "picture.png"
    picture.write_bytes(png)
    for place in (str(picture), picture.name, picture.as_uri(), f"{listen(bait)}/picture.png"):
        part = {"type": "image_url", "image_url": {"url": place}}
        assert client.ask(messages=[{"role": "user", "content": [part]}]).status_code == 422
        for field in ("data_base64", "part", "path", "url"):
            assert client.ask(state="a", assets={"a": {field: place}}).status_code == 422
        assert client.ask(state={"media": place}, media=[place], model=place).is_success
    assert not fetched
    assert not any(prompt.media for prompt in client.port.prompts)


def test_a_text_model_refuses_an_image(served, png):
    assets = {"a": {"data_base64": b64encode(png).decode()}}
    reply = served(sees_images=False).ask(state="a", assets=assets)
    assert reply.status_code == 422
    assert "reads text only" in reply.text


def test_bad_requests_are_refused_with_their_cause(served, questions):
    client = served()
    huge = {"type": "noul", "instructions": {"n": 10**30}}
    for body, cause in [
        (b"", "JSON"),
        (b"[]", "object"),
        (b"\xff", "JSON"),
        (b'{"state": "\\ud83d"}', "JSON"),
        (b'{"state": ' + b"[" * 5000 + b"]" * 5000 + b"}", "JSON"),
        (b'{"state": [1e999]}', "finite"),
        ({"state": [math.nan]}, "finite"),
        (b'{"state": ' + b"[" * 70 + b"]" * 70 + b"}", "nested"),
        ({}, "exactly one"),
        ({"state": 7}, "text, an object or a list"),
        ({"state": "x", "questions": {}}, "questions"),
        ({"state": "x", "questions": {"q": {"type": "box"}}}, "box"),
        ({"state": "x", "options": {"score_mode": "digits"}}, "score_mode"),
        ({"state": "a", "assets": {"a": {"data_base64": "aGk="}}}, "damaged"),
        ({"state": "a", "assets": {"a": {"data_base64": "é"}}}, "base64"),
    ]:
        content = json.dumps(body) if isinstance(body, dict) else body
        reply = client.post("/v1/systemone", content=content, headers=JSON)
        assert reply.status_code == 422, body
        assert cause in reply.json()["detail"]["message"]
    assert not client.port.prompts
    assert client.post(
        "/v1/systemone", content=b'\xef\xbb\xbf{"state":""}', headers=JSON
    ).is_success
    assert client.ask(state={"n": 10**30}, questions={"q": huge}).is_success


@pytest.mark.parametrize(
    ("code", "status", "error_type"),
    [
        ("too_long", 400, "max_tokens_exceeded"),
        ("low_option_mass", 422, "low_option_mass"),
        ("server_error", 502, "server_error"),
    ],
)
def test_a_failed_row_is_an_error_and_never_a_number(served, code, status, error_type):
    client = served(lambda p: RowError(code, "From 10.0.0.7.") if "bad" in p.text else None)
    reply = client.ask(state="bad")
    assert (reply.status_code, reply.json()["detail"]["error_type"]) == (status, error_type)
    assert status != 502 or "10.0.0.7" not in reply.text


def test_a_model_that_cannot_answer_is_never_served():
    port = FakeScoringPort(RowError("server_error", "It is down."))
    with Judge({}, port=port) as judge, pytest.raises(BackendError, match="It is down"):
        create_app(judge)


def test_judgments_are_routed_under_a_mount_and_a_gym_prefix(served, listen):
    client = served()
    wanted = client.ask(state="x").json()
    url = listen(Starlette(routes=[Mount("/judge", create_app(client.judge))]))
    for prefix in ("", "/ng-rollout/k/ng-sampling/eyJ0ZW1wZXJhdHVyZSI6MS4wfQ/ng-trace/t"):
        assert (
            client.post(f"{url}/judge{prefix}/v1/systemone/", json={"state": "x"}).json() == wanted
        )
        assert client.get(f"{url}/judge{prefix}/health").json() == {"status": "ok"}
    assert client.post("/ng-sampling/bad/v1/systemone", json={"state": "x"}).status_code == 422
