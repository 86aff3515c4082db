"""What SmolLM2 on a real llama-server cannot show: other templates, and restarts."""

import httpx
import pytest

from tests.backends.servers.samples import SPAM, TEAM, judged, on_rows, picture
from tests.stub_server import LlamaCpp
from typevet import Judge
from typevet.prompts.framing import NO_THINKING_PREFILL
from typevet.runtime import (
    GemmaVisionSettings,
    ServedTemplateClass,
    open_gemma_native_vision_judgment,
    probe_gemma_native_vision_support,
)

SMALL_GEMMA4 = "<|turn>user\n{}<turn|>\n<|turn>model\n"
GEMMA3 = "<start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n"


def test_options_past_the_first_reply_are_read_by_equal_bias():
    shares = {chr(0x100 + at): 0.009 for at in range(100)} | {"0": 0.004, "1": 0.09, "2": 0.006}
    with LlamaCpp(shares=lambda text: shares | {"a": 1e-9}) as server:
        (answer,) = judged(server, ["row 1"], TEAM)
        assert max(call.body.get("n_probs", 0) for call in server.calls) < 100
    assert answer.distribution == pytest.approx((0.04, 0.9, 0.06))
    assert answer.off_option_mass == pytest.approx(0.9)


def test_a_reply_without_probabilities_is_a_row_error():
    def silent(call):
        return {"tokens_evaluated": 9} if call.path == "/completion" else None

    with LlamaCpp(intercept=on_rows(silent)) as server:
        assert judged(server, ["row 1"])[0].code == "no_logprobs"


def test_a_new_media_marker_is_read_after_a_restart(quick_retries):
    with LlamaCpp() as server, Judge(SPAM, url=server.url, cache=False) as judge:
        before = judge.judge("row 1", media=[picture("red")])
        server.marker = "<__media_new__>"
        assert judge.judge("row 1", media=[picture("red")]).answers == before.answers


@pytest.mark.parametrize(
    ("template", "served"),
    [
        (SMALL_GEMMA4 + NO_THINKING_PREFILL, ServedTemplateClass.NATIVE_GEMMA4_TURN),
        (SMALL_GEMMA4, ServedTemplateClass.NATIVE_GEMMA4_SMALL_TURN),
        (GEMMA3, ServedTemplateClass.NATIVE_GEMMA3_TURN),
    ],
)
def test_a_gemma_session_ends_its_prompt_as_the_server_does(template, served):
    with LlamaCpp() as server, httpx.Client(trust_env=False) as client:
        server.template = template
        with open_gemma_native_vision_judgment(
            settings=GemmaVisionSettings(server.url), require_gemma4=False, http_client=client
        ) as session:
            assert (session.served, session.capability.marker) == (served, server.marker)
            with pytest.raises(ValueError, match="not 'other'"):
                session.port.judge("row 1", SPAM["questions"], "other")
            session.port.judge("row 1", SPAM["questions"], session.model, media=[picture("red")])
        assert not client.is_closed
        prompt = server.calls[-1].body["prompt"]
    assert prompt["prompt_string"].endswith(template.partition("{}")[2])
    assert prompt["prompt_string"].count(server.marker) == 1
    assert prompt["multimodal_data"] == [picture("red").base64()]


def test_the_gemma_probe_reports_or_refuses():
    with LlamaCpp() as server:
        settings = GemmaVisionSettings(server.url)
        server.template = SMALL_GEMMA4
        found = probe_gemma_native_vision_support(settings=settings)
        assert found == {
            "ok": True,
            "model": "judge-1",
            "served": "native_gemma4_small_turn",
            "vision": True,
        }
        server.template = GEMMA3
        with pytest.raises(ValueError, match="not Gemma 4"):
            probe_gemma_native_vision_support(settings=settings)
        assert not [call for call in server.calls if call.path == "/completion"]


def test_a_session_closes_a_client_of_its_own():
    with LlamaCpp() as server:
        server.template = SMALL_GEMMA4
        with open_gemma_native_vision_judgment(settings=GemmaVisionSettings(server.url)) as session:
            assert not session.client.is_closed
    assert session.client.is_closed
