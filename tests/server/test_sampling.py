import asyncio
import json
from base64 import urlsafe_b64encode

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount

from typevet.errors import InputError
from typevet.server.sampling import (
    CallerSamplingMiddleware,
    ModelSamplingContextMiddleware,
    ModelSamplingMiddleware,
    current_sampling_segment,
)
from typevet.server.segments import (
    ModelCallSampling,
    decode_sampling,
    encode_sampling,
    parse_gym_path,
)

ALL = "eyJ0ZW1wZXJhdHVyZSI6MC43LCJ0b3BfcCI6MC45LCJtYXhfb3V0cHV0X3Rva2VucyI6NjR9"
WARM = "eyJ0ZW1wZXJhdHVyZSI6MS4wfQ"
CHAT = "/v1/chat/completions"


def packed(text):
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


async def echo(scope, receive, send):
    request = Request(scope, receive)
    await asyncio.sleep(0)
    seen = {
        "path": scope["path"],
        "raw_path": scope["raw_path"].decode(),
        "body": (await request.body()).decode(),
        "length": request.headers.get("content-length"),
        "chunked": "transfer-encoding" in request.headers,
        "segment": current_sampling_segment(),
    }
    await JSONResponse(seen)(scope, receive, send)


MODEL = ModelSamplingMiddleware(echo)


def client(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


def call(path, body=b"{}", app=MODEL, method="POST"):
    content = json.dumps(body) if isinstance(body, dict) else body
    return asyncio.run(client(app).request(method, path, content=content))


@pytest.mark.parametrize(
    ("values", "value"),
    [
        ({"temperature": 1.0}, WARM),
        ({"temperature": 0.7, "top_p": 0.9, "max_output_tokens": 64}, ALL),
        ({}, "e30"),
        (None, "null"),
    ],
)
def test_the_published_encodings(values, value):
    sampling = None if values is None else ModelCallSampling(**values)
    assert encode_sampling(sampling) == value
    assert decode_sampling(value) == sampling


@pytest.mark.parametrize(
    "text",
    [
        '{"temperature":0}',
        '{"temperature":2}',
        '{"top_p":1}',
        '{"temperature":null,"max_output_tokens":1}',
        '{"max_output_tokens":9007199254740991}',
        "{}".ljust(768),
    ],
)
def test_values_at_their_bounds_pass(text):
    assert decode_sampling(packed(text)) == ModelCallSampling(**json.loads(text))


BAD_JSON = [
    *(f'{{"temperature":{v}}}' for v in ("-0.1", "2.01", "NaN", "1e999", '"1"', "true", "9" * 400)),
    *(f'{{"top_p":{v}}}' for v in ("0", "1.01", "Infinity", '"0.5"', "true", "[]")),
    *(f'{{"max_output_tokens":{v}}}' for v in ("0", "-1", "5.0", '"5"', "true", str(2**53))),
    *('{"top_p":1,"top_p":1}', '{"seed":1}', '{"\\ud83d":1}', "[]", "null", "1", "{", "[" * 700),
    "{}".ljust(769),
]
BAD_PATHS = [
    *(f"/ng-sampling/{packed(text)}{CHAT}" for text in BAD_JSON),
    *(f"/ng-sampling/{v}{CHAT}" for v in ("e30=", "e3+0", "e30%0A", "é", "e", "_w", "NULL", "")),
    "/ng-sampling",
    "/ng-sampling/null",
    "/ng-sampling/null/",
    "/ng-sampling/null/ng-trace/t",
    f"/ng-sampling{CHAT}",
    f"/ng-sampling/ng-trace/t{CHAT}",
    f"/ng-sampling/null/ng-sampling/null{CHAT}",
    f"/ng-sampling/null/ng-rollout/k{CHAT}",
    f"/ng-sampling/null/ng-trace{CHAT}",
    f"/ng-trace/t/ng-sampling/null{CHAT}",
    f"/ng-rollout/ng-sampling/null{CHAT}",
    f"/ng-rollout/v1/ng-sampling/null{CHAT}",
    f"/ng-rollout/%2E%2E/ng-sampling/null{CHAT}",
    f"/ng-rollout/k/ng-rollout/k/ng-sampling/null{CHAT}",
    f"/ng-agent-instance/a/ng-sampling/null{CHAT}",
    f"/training-token-capture/ng-sampling/null{CHAT}",
    f"/ng-rollout/k/training-token-capture/ng-agent-instance/a/ng-sampling/null{CHAT}",
    "/ng-sampling/bad/v1/completions",
]


@pytest.mark.parametrize("path", BAD_PATHS, ids=lambda path: path[:70])
def test_a_malformed_value_or_prefix_is_refused(path):
    for app in (MODEL, ModelSamplingContextMiddleware(echo)):
        reply = call(path, app=app)
        assert reply.status_code == 422
        assert reply.json()["detail"].startswith("Invalid model sampling URL: ")


@pytest.mark.parametrize(
    ("route", "limits", "written"),
    [
        (CHAT, {}, {"max_completion_tokens": 64}),
        (CHAT, {"max_tokens": 500}, {"max_completion_tokens": 64}),
        (CHAT, {"max_tokens": 9, "max_completion_tokens": 20}, {"max_completion_tokens": 9}),
        (CHAT, {"max_tokens": 9.9}, {"max_completion_tokens": 9}),
        (CHAT, {"max_tokens": 0.5, "max_completion_tokens": -1}, {"max_completion_tokens": 64}),
        (CHAT, {"max_tokens": True, "max_completion_tokens": "5"}, {"max_completion_tokens": 64}),
        (CHAT, {"max_tokens": float("inf")}, {"max_completion_tokens": 64}),
        (CHAT + "/", {"max_tokens": None}, {"max_completion_tokens": 64}),
        ("/v1/responses", {"max_output_tokens": 7}, {"max_output_tokens": 7}),
        ("/v1/responses", {"max_tokens": 7}, {"max_tokens": 7, "max_output_tokens": 64}),
        ("/v1/messages", {"max_tokens": 4096}, {"max_tokens": 64}),
    ],
)
def test_values_replace_sampling_and_only_ever_lower_the_limit(route, limits, written):
    body = {"text": "é\ud83d", "seed": 2**70, "temperature": 0, "top_p": 0.1}
    seen = call(f"/ng-sampling/{ALL}{route}", body | limits).json()
    assert json.loads(seen["body"]) == body | {"temperature": 0.7, "top_p": 0.9} | written
    assert seen["length"] == str(len(seen["body"].encode()))
    assert (seen["path"], seen["segment"]) == (route, f"/ng-sampling/{ALL}")


def test_without_a_cap_the_limits_stay_and_a_chunked_body_gets_a_length():
    async def chunks():
        yield b'{"max_tokens": "many",'
        yield b' "top_p": 0.1}'

    seen = call(f"/ng-sampling/{WARM}{CHAT}", chunks()).json()
    assert json.loads(seen["body"]) == {"max_tokens": "many", "top_p": 0.1, "temperature": 1.0}
    assert (seen["chunked"], seen["length"]) == (False, str(len(seen["body"])))


@pytest.mark.parametrize(
    ("method", "segment", "route"),
    [
        ("POST", "/ng-sampling/null", CHAT),
        ("POST", "", CHAT),
        ("POST", f"/ng-sampling/{ALL}", "/v1/completions"),
        ("PUT", f"/ng-sampling/{ALL}", CHAT),
        ("POST", "", "/v1/files/ng-sampling/bad"),
    ],
)
def test_null_and_other_routes_keep_their_body(method, segment, route):
    seen = call(segment + route, b"not  JSON", method=method).json()
    assert (seen["body"], seen["path"], seen["segment"]) == ("not  JSON", route, segment)


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b"[" * 100_000], ids=len)
def test_values_need_a_json_object(body):
    reply = call(f"/ng-sampling/e30{CHAT}", body)
    assert reply.status_code == 422
    assert "JSON object" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", CHAT, 422),
        ("POST", "/ng-rollout/k/ng-trace/t/v1/responses", 422),
        ("POST", "/v1/messages", 422),
        ("POST", f"/ng-sampling/null{CHAT}", 200),
        ("POST", "/v1/completions", 200),
        ("GET", CHAT, 200),
    ],
)
def test_required_mode(method, path, status):
    app = ModelSamplingMiddleware(echo, required=True)
    assert call(path, app=app, method=method).status_code == status


def test_only_the_segment_leaves_a_mounted_path():
    app = Starlette(routes=[Mount("/ng-sampling/mount", MODEL)])
    before = "/ng-sampling/mount/ng-rollout/a%2Bb/ng-agent-instance/x/training-token-capture"
    seen = call(f"{before}/ng-sampling/{WARM}/ng-trace/t{CHAT}", app=app).json()
    assert seen["raw_path"] == f"{before}/ng-trace/t{CHAT}"
    assert seen["path"] == seen["raw_path"].replace("%2B", "+")
    assert json.loads(seen["body"]) == {"temperature": 1.0}


def test_an_agent_keeps_each_requests_own_segment_and_a_resources_server_uses_null():
    segments = [f"/ng-sampling/{ALL}", "", "/ng-sampling/null"]

    async def at_once(app):
        replies = await asyncio.gather(*(client(app).post(s + CHAT, content="x") for s in segments))
        assert current_sampling_segment() == ""
        return [(seen["segment"], seen["body"]) for seen in map(httpx.Response.json, replies)]

    agent, resources = ModelSamplingContextMiddleware(echo), CallerSamplingMiddleware(echo)
    assert asyncio.run(at_once(agent)) == [(segment, "x") for segment in segments]
    assert asyncio.run(at_once(resources)) == [("/ng-sampling/null", "x")] * 3


def test_other_protocols_pass_through():
    seen = []

    async def app(scope, receive, send):
        seen.append(scope)

    asyncio.run(ModelSamplingMiddleware(app, required=True)({"type": "lifespan"}, None, None))
    assert seen == [{"type": "lifespan"}]


NAMES = ["ng-rollout", "ng-agent-instance", "training-token-capture", "ng-sampling", "ng-trace"]
VALUES = st.binary(max_size=20).map(lambda data: urlsafe_b64encode(data).decode().rstrip("="))
STEPS = st.sampled_from([*NAMES, "ng-sampling/null", f"ng-sampling/{ALL}", "ng-rollout/k", "v1"])


@settings(max_examples=400)
@given(st.lists(STEPS | VALUES | st.text(max_size=4), max_size=7))
def test_any_path_is_refused_or_split_without_loss(steps):
    text = "/" + "/".join(steps)
    try:
        path = parse_gym_path(text)
    except InputError:
        assert "ng-sampling" in text
        return
    assert path.rollout + path.segment + path.trace + path.api_path == text
    assert path.segment or not text.startswith("/ng-sampling/")
    if path.segment:
        stripped = parse_gym_path(path.rollout + path.trace + path.api_path)
        assert (stripped.segment, stripped.api_path) == ("", path.api_path)


@given(
    st.builds(
        ModelCallSampling,
        temperature=st.none() | st.floats(0, 2),
        top_p=st.none() | st.floats(0, 1, exclude_min=True),
        max_output_tokens=st.none() | st.integers(1, 2**53 - 1),
    )
)
def test_values_survive_the_round_trip(sampling):
    assert parse_gym_path(f"/ng-sampling/{encode_sampling(sampling)}{CHAT}").sampling == sampling
