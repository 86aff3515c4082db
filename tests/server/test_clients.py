"""Programs written by others, and typevet's own client, against the server."""

import subprocess
import sys

import pytest
from typesafe_sdk import Choice, Image, Noul, Score, TypeSafeClient, TypeSafeError

from typevet.questions.media import ImageInput
from typevet.runtime.judge import Judge

ASKED = {
    "late": Noul(instructions="Is it late?", criteria={"true": "Overdue."}),
    "team": Choice(instructions="Whose?", criteria={"post": None, "sales": "Buys."}),
    "mood": Score(instructions="Anger?", criteria=["low", "mid", "high"]),
}


def assert_alike(response, direct):
    assert response.nouls["late"].noul == direct.answers["late"].noul
    assert response.choices["team"].probabilities == direct.answers["team"].probabilities
    assert response.scores["mood"].score == direct.answers["mood"].score
    assert response.scores["mood"].legend == {0: "low", 1: "mid", 2: "high"}


def test_the_typesafe_sdk_gets_every_type_compressed_and_with_an_image(served, png):
    server, long = served(key="k"), "The parcel is late." * 100
    with TypeSafeClient(api_key="k", base_url=server.url) as sdk:
        assert sdk.models.list().models[0].name == "fake"
        for state, encoding in [("Late.", None), ({"note": long}, "zstd")]:
            response = sdk.system_one(state, ASKED)
            assert response.raw_http_response.request.headers.get("content-encoding") == encoding
            assert response.request_id
            assert_alike(response, server.judge.judge(state))
        pictured = server.judge.judge(long, media=[ImageInput(png)])
        assert_alike(sdk.system_one([Image(png), long], ASKED), pictured)
        image = Image(png)
        sdk.system_one(f"Look at {image}.", ASKED, assets={str(image): image})
        assert "Look at [image 1]." in server.port.prompts[-1].text
        configured = sdk.system_one("Late.", ASKED, extra_body={"questions": None})
        assert "wording" in configured.raw_http_response.json()["digests"]
    with (
        TypeSafeClient(api_key="wrong", base_url=server.url) as sdk,
        pytest.raises(TypeSafeError, match="Send this server's key"),
    ):
        sdk.system_one("Late.", ASKED)


def test_judging_through_the_server_is_judging_directly(served, questions, png):
    evolved = questions["mood"] | {
        "names": ["calm", "mid", "cross"],
        "text_parts": {"framing_preamble": "Hi."},
    }
    late = questions["late"] | {"calibrator": {"method": "temperature", "temperature": 2.0}}
    config = {"questions": questions | {"mood": evolved, "late": late}}
    server = served(config=config)
    del evolved["text_parts"]  # the server writes the prompts
    with Judge(config, backend="systemone", url=server.url) as remote:
        for state in ("Late.", {"b": [1], "a": "é"}, ["one"]):
            for media in ([], [ImageInput(png)], [ImageInput(png)] * 2):
                got, wanted = (judge.judge(state, media=media) for judge in (remote, server.judge))
                for name, answer in wanted.answers.items():
                    assert got.answers[name].distribution == pytest.approx(answer.distribution)


@pytest.mark.heavy
def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(served):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    arguments = ["run", f"{served().url}/openapi.json", "--checks", checks, "--seed", "1"]
    command = [sys.executable, "-m", "schemathesis.cli", *arguments, "--max-examples", "15"]
    command += ["--suppress-health-check", "too_slow"]  # it times its own generator
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-2000:]
