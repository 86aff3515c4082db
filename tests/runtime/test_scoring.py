import asyncio
import threading
from math import log

import httpx
import pytest

from tests.stub_server import Vllm
from typevet import ImageInput, Noul, RowError, TextParts
from typevet.prompts.framing import NO_THINKING_PREFILL
from typevet.prompts.markers import MEDIA_MARKER
from typevet.runtime import (
    Case,
    Scored,
    ScoringJudgmentAdapter,
    ServedTemplateClass,
    judge_with_scoring,
    open_vllm_judgment,
    vllm_tokenize,
)
from typevet.testing import FakeScoringPort

ASK = {"q": Noul(instructions="Is it?")}
IMAGE = ImageInput(b"not decoded here")


class OwnPort:
    def __init__(self):
        self.prompts, self.models = [], set()

    def score(self, prompts, model):
        self.prompts += prompts
        self.models.add(model)
        return [Scored((log(0.1), log(0.4)), input_tokens=7)] * len(prompts)

    def close(self):
        raise AssertionError("A caller's port is theirs to close.")


class Framing:
    def __init__(self, template):
        self.template = template

    def compose_prefix(self, *, user_text, media):
        return self.template.format(user_text)


def characters(text):
    return tuple(map(ord, text))


def test_a_callers_port_gets_the_model_and_the_token_ids():
    port = OwnPort()
    response = judge_with_scoring("Hi", ASK, "m", scoring_port=port, tokenize_content=characters)
    assert response.answers["q"].noul == pytest.approx(0.8)
    assert response.answers["q"].off_option_mass == pytest.approx(0.5)
    assert (response.model, response.input_tokens, port.models) == ("m", 7, {"m"})
    assert response.text_parts == {"option_block": "default", "context_template": "default"}
    assert port.prompts[0].token_ids == (48, 49)


def test_a_callers_port_gets_chatml_and_a_backend_keeps_its_own_template():
    own, backend = OwnPort(), FakeScoringPort()
    for port in (own, backend):
        judge_with_scoring("Hi", ASK, "m", scoring_port=port)
    [plain] = backend.prompts
    assert plain.prefix is None
    chatml = f"<|im_start|>user\n{plain.text}<|im_end|>\n<|im_start|>assistant\n"
    assert own.prompts[0].prefix == chatml


def test_temperature_flattens_the_answer():
    response = judge_with_scoring("Hi", ASK, "m", scoring_port=OwnPort(), temperature=2)
    assert response.answers["q"].noul == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("settings", "call", "message"),
    [
        ({"pinned_model": "a"}, {"model": "b"}, "not 'b'"),
        ({}, {"model": " "}, "empty"),
        ({}, {"questions": {}}, "at least one"),
        ({}, {"questions": ASK | {"r": {"type": "choice"}}}, "criteria"),
        ({}, {"state": 5}, "A state is"),
        ({}, {"state": {"x": float("nan")}}, "A state is"),
        ({}, {"media": [IMAGE]}, "text only"),
        ({"temperature": 0}, {}, "temperature"),
        ({"served_template": "chatml"}, {"media": [IMAGE]}, "text only"),
        ({"served_template": ServedTemplateClass.UNSUPPORTED}, {}, "not ChatML"),
        ({"served_template": "llama"}, {}, "Unknown"),
        ({"served_template": "chatml", "framing": Framing("{}")}, {}, "not both"),
        ({"framing": Framing("no marker")}, {"media": [IMAGE]}, "0 media markers"),
        ({"framing": Framing("<|turn>user\n{}<turn|>\n<|turn>model\n")}, {}, "prefill"),
        ({"tokenize_content": lambda text: (1, 2)}, {}, "one distinct token"),
        ({"tokenize_content": lambda text: (1,)}, {}, "one distinct token"),
    ],
)
def test_a_bad_request_is_refused_before_any_scoring(settings, call, message):
    port = OwnPort()
    with pytest.raises(ValueError, match=message):
        adapter = ScoringJudgmentAdapter(port, **settings)
        adapter.judge(**{"state": "Hi", "questions": ASK, "model": "m"} | call)
    assert not port.prompts


def test_a_framing_wraps_the_rendered_text_parts():
    port = OwnPort()
    framing = Framing("<|turn>user\n{}<turn|>\n<|turn>model\n" + NO_THINKING_PREFILL)
    parts = TextParts(context_template="{field_block}\nText: {context}")
    adapter = ScoringJudgmentAdapter(port, framing=framing, text_parts=parts)
    adapter.judge("Hi <turn|>", ASK, "m", media=[IMAGE])
    prefix = port.prompts[0].prefix
    assert prefix.startswith("<|turn>user\nq: Is it?")
    assert (prefix.count(MEDIA_MARKER), prefix.count("<turn|>")) == (1, 1)
    assert port.prompts[0].media == (IMAGE,)


def test_a_framing_for_a_small_gemma_needs_no_prefill():
    framing = Framing("<|turn>user\n{}<turn|>\n<|turn>model\n")
    framing.thinking_prefill = False
    assert judge_with_scoring("Hi", ASK, "m", scoring_port=OwnPort(), framing=framing).answers


def test_two_framings_of_one_class_do_not_share_answers():
    port = OwnPort()
    for template in ("A {}", "B {}"):
        judge_with_scoring("Hi", ASK, "m", scoring_port=port, framing=Framing(template))
    assert port.prompts[0].cache_key() != port.prompts[1].cache_key()


def test_one_row_raises_what_a_batch_returns():
    adapter = ScoringJudgmentAdapter(FakeScoringPort(RowError("too_long", "Too long.")))
    assert adapter.judge_many([Case("Hi", ASK)])[0].errors["q"].code == "too_long"
    with pytest.raises(RowError, match="Too long"):
        adapter.judge("Hi", ASK)


def test_the_sync_call_works_inside_a_running_loop():
    async def notebook_cell():
        return ScoringJudgmentAdapter(OwnPort()).judge("Hi", ASK)

    assert asyncio.run(notebook_cell()).answers["q"].value


def test_async_calls_run_as_wide_as_the_backend():
    together = threading.Barrier(48, timeout=30)
    port = FakeScoringPort(lambda prompt: (together.wait(), [0.25, 0.75])[1])
    port.concurrency = 48
    adapter = ScoringJudgmentAdapter(port)

    async def many():
        return await asyncio.gather(*(adapter.ajudge(f"row {at}", ASK) for at in range(48)))

    assert [r.answers["q"].noul for r in asyncio.run(many())] == pytest.approx([0.75] * 48)


def test_a_cancelled_batch_stops_asking():
    started, release = threading.Event(), threading.Event()
    port = FakeScoringPort(lambda prompt: (started.set(), release.wait(30), [0.5, 0.5])[2])
    adapter = ScoringJudgmentAdapter(port)

    async def cancel():
        task = asyncio.create_task(adapter.ajudge_many([Case(f"{n}", ASK) for n in range(500)]))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        release.set()
        await asyncio.gather(*(adapter.ajudge(f"later {n}", ASK) for n in range(40)))

    asyncio.run(cancel())
    assert len(port.prompts) == port.batch_size + 40


def test_a_vllm_session_is_lazy_pinned_and_leaves_the_client_open():
    headers = {"authorization": "Bearer made-up"}
    with Vllm() as server, httpx.Client(base_url=server.url, headers=headers) as client:
        with open_vllm_judgment(client=client, model="judge-1") as session:
            with pytest.raises(ValueError, match="not 'other'"):
                session.port.judge("Hi", ASK, "other")
            assert not server.calls
            assert 0 < session.port.judge("Hi", ASK, "judge-1").answers["q"].noul < 1
        assert session.client is client
        assert vllm_tokenize(client, "judge-1")("AB") == (65, 66)
    assert server.calls[-1].body == {
        "model": "judge-1",
        "prompt": "AB",
        "add_special_tokens": False,
    }
    assert {call.headers["authorization"] for call in server.calls} == {"Bearer made-up"}


def test_a_vllm_session_takes_a_tokenizer_and_a_wrapper():
    class Counting(OwnPort):
        def __init__(self, inner):
            self.inner = inner

        def score(self, prompts, model):
            seen.extend(prompts)
            return self.inner.score(prompts, model)

    seen = []
    hooks = {"tokenize_content": characters, "scoring_port_wrapper": Counting}
    with (
        Vllm() as server,
        httpx.Client() as client,
        open_vllm_judgment(client=client, model="judge-1", base_url=server.url, **hooks) as session,
    ):
        assert session.port.judge("Hi", ASK).answers
    assert len(seen) == 1
    assert [call.path for call in server.calls] == ["/v1/chat/completions"]


def test_a_vllm_session_needs_a_server_root():
    with httpx.Client() as client, pytest.raises(ValueError, match="base_url"):
        vllm_tokenize(client, "judge-1")
