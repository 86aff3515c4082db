import asyncio
import gzip
import json
import threading
from types import SimpleNamespace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.llama_server import TEXT_MODEL, free_port, llama_server
from typevet.errors import InputError
from typevet.runtime.judge import Judge
from typevet.server import ModelCallSampling, encode_sampling
from typevet.testing import FakeScoringPort

CHAT = "/v1/chat/completions"
VALUES = ModelCallSampling(temperature=0.7, top_p=0.9, max_output_tokens=64)
SEGMENT = f"/ng-sampling/{encode_sampling(VALUES)}"


@pytest.fixture
def upstream(listen):
    """A server that keeps its `calls` and answers with `reply(call)`."""
    server = SimpleNamespace(calls=[], reply=lambda call: JSONResponse({}))

    async def answer(request):
        call = SimpleNamespace(url=request.url, headers=request.headers, body=await request.body())
        server.calls.append(call)
        return server.reply(call)

    server.url = listen(Starlette(routes=[Route("/{_:path}", answer, methods=["GET", "POST"])]))
    return server


@pytest.fixture
def relaying(served, upstream):
    def start(path="", gym=None, url=None, **settings):
        judge = Judge({}, port=FakeScoringPort(), url=url or upstream.url + path, gym=gym)
        return served(judge=judge, relay=True, **settings)

    return start


def test_values_are_applied_and_no_prefix_reaches_a_plain_server(relaying, upstream):
    client, body = relaying("/gateway/v1"), {"temperature": 0, "max_tokens": 500}
    for route, wanted in [
        (CHAT, {"temperature": 0.7, "top_p": 0.9, "max_completion_tokens": 64}),
        ("/v1/messages", {"temperature": 0.7, "top_p": 0.9, "max_tokens": 64}),
        ("/v1/responses", body | {"temperature": 0.7, "top_p": 0.9, "max_output_tokens": 64}),
        ("/v1/completions", body),
    ]:
        assert client.post(
            f"/ng-rollout/k{SEGMENT}/ng-trace/t{route}?a=b%20c", json=body
        ).is_success
        call = upstream.calls.pop()
        assert (call.url.path, call.url.query) == (f"/gateway{route}", "a=b%20c")
        assert json.loads(call.body) == wanted
    client.post(f"/ng-sampling/null{CHAT}", json=body)
    call = upstream.calls.pop()
    assert (json.loads(call.body), call.headers["x-ng-sampling"]) == (body, "null")


@pytest.mark.parametrize(
    ("typed", "gym", "prefix", "sent"),
    [
        ("", True, f"/ng-rollout/k{SEGMENT}/ng-trace/t", f"/ng-rollout/k{SEGMENT}/ng-trace/t"),
        ("/m/v1", True, "/ng-sampling/null", "/m/ng-sampling/null"),
        ("", True, "", ""),
        ("/m/ng-rollout/r/ng-sampling/null/v1", None, SEGMENT, f"/m/ng-rollout/r{SEGMENT}"),
        ("/ng-sampling/e30/v1", None, "/ng-rollout/k", "/ng-rollout/k/ng-sampling/e30"),
    ],
)
def test_a_gym_server_gets_the_segment_and_the_body_as_it_was(
    relaying, upstream, typed, gym, prefix, sent
):
    headers, body = {"content-type": "application/json"}, b'{ "temperature":0 }'
    relaying(typed, gym).post(prefix + CHAT, content=body, headers=headers)
    assert [(call.url.path, call.body) for call in upstream.calls] == [(sent + CHAT, body)]


@pytest.mark.parametrize("gym", [None, True])
def test_required_mode_holds_for_generation_only(relaying, upstream, questions, gym):
    client = relaying(gym=gym, require_sampling=True)
    assert client.post(CHAT, json={}).status_code == 422
    assert not upstream.calls
    assert client.post(f"/ng-sampling/null{CHAT}", json={}).is_success
    assert client.ask(state="x", questions=questions).is_success


@pytest.mark.parametrize(("typed", "gym"), [("", True), (f"{SEGMENT}/v1", None)])
def test_a_rollouts_sampling_never_reaches_a_judgment_call(served, upstream, questions, typed, gym):
    def reply(call):
        if call.url.path.endswith("/models"):
            return JSONResponse({"data": [{"id": "m"}]})
        top = [{"token": "0", "logprob": -1.0}, {"token": "1", "logprob": -1.0}]
        top += [{"token": str(n), "logprob": -20.0} for n in range(2, 20)]
        logprobs = {"content": [top[0] | {"top_logprobs": top}]}
        return JSONResponse({"choices": [{"message": {"content": "0"}, "logprobs": logprobs}]})

    upstream.reply = reply
    config = {"questions": {"late": questions["late"]}}
    judge = Judge(config, backend="openai", url=upstream.url + typed, gym=gym, cache=False)
    client = served(judge=judge, relay=True)
    for prefix in ("", SEGMENT):
        answers = client.post(f"{prefix}/v1/systemone", json={"state": "x"}).json()["answers"]
        assert answers["late"]["noul"] == 0.5
    assert upstream.calls[-1].body == upstream.calls[-2].body
    assert all(call.url.path.startswith("/ng-sampling/null/") for call in upstream.calls)


def test_each_key_stays_on_its_own_side(relaying, upstream, monkeypatch):
    monkeypatch.setenv("TYPEVET_API_KEY", "upstream-key")
    client = relaying(key="our-key")
    headers = {"authorization": "Bearer our-key", "x-api-key": "our-key", "traceparent": "t"}
    upstream.reply = lambda call: JSONResponse({"error": call.headers["authorization"]}, 401)
    assert client.post(CHAT, json={}).status_code == 401
    reply = client.post(CHAT, json={}, headers=headers)
    ((call),) = upstream.calls
    assert (call.headers["authorization"], call.headers["traceparent"]) == (
        "Bearer upstream-key",
        "t",
    )
    assert "our-key" not in str(call.headers)
    assert reply.status_code == 502
    assert "upstream-key" not in reply.text


def test_a_reply_comes_back_unchanged_and_a_redirect_is_not_followed(relaying, upstream):
    client, headers = relaying(), {"content-encoding": "gzip", "retry-after": "7"}
    upstream.reply = lambda call: Response(gzip.compress(b"busy"), 429, headers)
    reply = client.post(CHAT, json={})
    assert (reply.status_code, reply.text, reply.headers["retry-after"]) == (429, "busy", "7")
    upstream.reply = lambda call: Response(None, 307, {"location": f"{upstream.url}/elsewhere"})
    assert client.post(CHAT, json={}).status_code == 502
    assert client.post("/v1/files", json={}).status_code == 404
    assert len(upstream.calls) == 2


def test_a_stream_flows_has_a_queue_of_its_own_and_stops_when_its_client_leaves(
    relaying, upstream, questions
):
    stopped = threading.Event()

    async def events():
        try:
            yield b"data: one\n\n"
            await asyncio.sleep(60)
        finally:
            stopped.set()

    client = relaying(max_queue=1)
    upstream.reply = lambda call: StreamingResponse(events(), media_type="text/event-stream")
    with client.stream("POST", SEGMENT + CHAT, json={"stream": True}) as reply:
        chunks = reply.iter_raw()
        assert next(chunks) == b"data: one\n\n"
        assert client.post(CHAT, json={}).status_code == 429
        assert client.ask(state="x", questions=questions).is_success
    assert stopped.wait(20)


def test_a_stream_that_breaks_does_not_look_complete(relaying, upstream):
    async def events():
        yield b"data: one\n\n"
        raise RuntimeError("The model crashed.")

    upstream.reply = lambda call: StreamingResponse(events())
    with pytest.raises(httpx.RemoteProtocolError):
        relaying().post(CHAT, json={})


def test_a_replica_that_is_down_is_passed_over(relaying, upstream):
    down = f"http://127.0.0.1:{free_port()}"
    client = relaying(url=[down, upstream.url])
    assert [client.post(CHAT, json={}).status_code for _ in range(2)] == [200, 200]
    assert relaying(url=down).post(CHAT, json={}).status_code == 502


def test_nothing_is_relayed_unless_asked_for(served, upstream):
    client = served(judge=Judge({}, port=FakeScoringPort(), url=upstream.url))
    assert client.post(CHAT, json={}).status_code == 404
    assert not upstream.calls
    with pytest.raises(InputError, match="--url"):
        served(relay=True)


@pytest.mark.heavy
def test_llama_server_obeys_the_cap_and_judges_alike_under_any_segment(served, stack, questions):
    # Its default half-precision cache rounds differently from one call to the next.
    exact = ("--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off")
    url = stack.enter_context(llama_server(TEXT_MODEL, *exact))
    judge = Judge(
        {"questions": {"late": questions["late"]}}, url=url, format="classifier-v1", cache=False
    )
    client = served(judge=judge, relay=True)
    cap = encode_sampling(ModelCallSampling(temperature=2, max_output_tokens=3))
    body = {"messages": [{"role": "user", "content": "Tell a long story."}], "ignore_eos": True}
    for asked, generated in [(50, 3), (2, 2)]:
        reply = client.post(f"/ng-sampling/{cap}{CHAT}", json=body | {"max_tokens": asked})
        assert reply.json()["usage"]["completion_tokens"] == generated
    plain, sampled = (
        client.post(f"{prefix}/v1/classifier", json={"state": "It is late."}).json()["answers"]
        for prefix in ("", f"/ng-sampling/{cap}")
    )
    assert sampled["late"]["noul"] == pytest.approx(plain["late"]["noul"], abs=1e-4)
