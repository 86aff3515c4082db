import gzip
import io
import json
import tracemalloc

import pytest
from backports import zstd
from PIL import Image
from starlette.testclient import TestClient

from typevet.errors import InputError
from typevet.server import create_app

ROUTE, JSON = "/v1/systemone", {"content-type": "application/json"}
PACKERS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstd.compress}


def test_a_key_guards_all_but_health_and_the_schema(served):
    client = served(key="s3cret")
    for headers, status in [
        ({}, 401),
        ({"authorization": "Bearer s3cre"}, 401),
        ({"authorization": "Bearer é".encode()}, 401),
        ({"authorization": "Basic s3cret"}, 401),
        ({"authorization": "bearer s3cret", "host": "judge.example"}, 200),
        ({"x-api-key": "s3cret"}, 200),
    ]:
        assert client.post(ROUTE, json={"state": "x"}, headers=headers).status_code == status
        assert client.get("/v1/models", headers=headers).status_code == status
    assert client.post(f"/ng-sampling/null{ROUTE}", json={"state": "x"}).status_code == 401
    assert client.get("/health").is_success
    for open_route in ("/health", "/openapi.json"):  # a body there would take a place in the queue
        assert client.post(open_route, json={}).status_code == 401
    assert client.get("/openapi.json").json()["security"] == [{"key": []}]


def test_without_a_key_only_local_programs_are_served(served):
    client = served()
    for headers, status in [
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "localhost.example"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 403),
    ]:
        assert client.post(ROUTE, json={"state": "x"}, headers=headers).status_code == status
    assert client.post(ROUTE, files={"request": b'{"state": "x"}'}).status_code == 403
    remote = TestClient(create_app(client.judge), "http://localhost", client=("192.0.2.1", 1))
    assert remote.post(ROUTE, json={"state": "x"}).status_code == 403


@pytest.mark.parametrize("encoding", PACKERS)
def test_the_size_limit_holds_after_decompression(served, encoding):
    client, headers = served(max_body_bytes=1000), JSON | {"content-encoding": encoding}
    for size, status in [(1000, 200), (1001, 413)]:
        body = PACKERS[encoding](b'{"state": "x"}'.ljust(size))
        assert client.post(ROUTE, content=body, headers=headers).status_code == status
        chunks = iter([body[:9], body[9:]])
        assert client.post(ROUTE, content=chunks, headers=headers).status_code == status


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_body_that_unpacks_to_a_gigabyte_costs_no_more_than_the_limit(served, encoding):
    client, body = served(max_body_bytes=2**21), PACKERS[encoding](bytes(2**20)) * 1024
    tracemalloc.start()
    try:
        reply = client.post(ROUTE, content=body, headers=JSON | {"content-encoding": encoding})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(body) < 2**21
    assert (reply.status_code, reply.json()["detail"]["error_type"]) == (413, "request_too_large")
    assert peak < 2**24


def test_bodies_that_cannot_be_read(served):
    client, body = served(), b'{"state": "x"}'
    form = {"content-type": "multipart/form-data; boundary=b", "authorization": "any"}
    for content, headers, status in [
        (body, {"content-type": "text/plain"}, 415),
        (body, JSON | {"content-encoding": "br"}, 415),
        (body, JSON | {"content-encoding": "gzip"}, 400),
        (zstd.compress(body)[:-2], JSON | {"content-encoding": "zstd"}, 400),
        (body, form, 422),
        (b"--b--\r\n", form, 422),
        (body, form | {"content-type": "multipart/form-data"}, 422),
    ]:
        reply = client.post(ROUTE, content=content, headers=headers)
        assert reply.status_code == status
        assert reply.headers["x-typesafe-request-id"]


def test_a_state_counts_once_for_each_question(served, questions):
    body = {"state": "x" * 5000, "questions": {str(n): questions["late"] for n in range(20)}}
    assert len(json.dumps(body)) < 10_000
    assert served(max_body_bytes=10_000).ask(**body).status_code == 413


@pytest.mark.parametrize(("side", "limit", "cause"), [(64, 2000, "bytes"), (2000, 2**20, "pixels")])
def test_an_image_counts_at_each_use(served, side, limit, cause):
    client, picture = served(max_body_bytes=limit), io.BytesIO()
    Image.new("1", (side, side)).save(picture, "PNG")

    def show(times):
        body = {"state": "x", "assets": {f"p{n}": {"part": "a"} for n in range(times)}}
        files = {"request": json.dumps(body).encode(), "a": picture.getvalue()}
        return client.post(ROUTE, files=files, headers={"authorization": "any"})

    assert show(2).is_success
    refused = show(32)
    assert refused.status_code == 413
    assert "images" in refused.text
    assert cause in refused.text


@pytest.mark.parametrize(
    "settings", [{"key": ""}, {"key": "a b"}, {"max_queue": 0}, {"require_sampling": True}]
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(InputError):
        create_app(None, **settings)
