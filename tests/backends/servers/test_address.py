import logging

import httpx
import pytest

from tests.backends.servers.samples import SPAM, judged, on_rows
from tests.stub_server import OpenAI, Reply, refuse
from typevet import BackendError, InputError, TypevetError
from typevet.backends.servers.address import OPENAI, TYPESAFE, addresses, parse_address
from typevet.backends.servers.endpoint import _proxy
from typevet.backends.settings import JudgeSettings
from typevet.runtime import vllm_tokenize

KEY = "sk-made-up-0123456789"


def keys_seen(server):
    return {call.headers.get("authorization") for call in server.calls}


@pytest.mark.parametrize(
    ("typed", "chat"),
    [
        ("localhost:8080", "http://localhost:8080/v1"),
        (" http://localhost:8080/ ", "http://localhost:8080/v1"),
        ("http://localhost:8080/v1/", "http://localhost:8080/v1"),
        ("http://localhost:8080/v1/chat/completions", "http://localhost:8080/v1"),
        ("http://localhost:8080/v1/systemone", "http://localhost:8080/v1"),
        ("example.test/api/v1", "https://example.test/api/v1"),
        ("gpu1:443", "https://gpu1/v1"),
        ("gpu1.example.test:8000", "http://gpu1.example.test:8000/v1"),
        ("gpu1.local", "http://gpu1.local/v1"),
        ("127.0.0.1", "http://127.0.0.1/v1"),
        ("http://[::1]:8080", "http://[::1]:8080/v1"),
        ("https://example.test/team", "https://example.test/team/v1"),
        ("https://example.test/v1beta/openai", "https://example.test/v1beta/openai"),
    ],
)
def test_a_url_is_understood_as_people_type_it(typed, chat):
    assert parse_address(typed).url("/v1/chat/completions") == f"{chat}/chat/completions"


@pytest.mark.parametrize("typed", ["", "ftp://host", "http://", "http://me:hunter2@host:port"])
def test_a_bad_url_is_refused_without_being_quoted(typed):
    with pytest.raises(InputError, match="not valid") as refused:
        parse_address(typed)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", "Bearer for-openai"),
        ("https://api.typesafe.ai", "Bearer for-typesafe"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com:8443/v1", None),
        ("https://api.openai.com.example.test/v1", None),
        ("https://example.test/api.openai.com/v1", None),
    ],
)
def test_a_providers_key_is_chosen_for_its_own_host_only(monkeypatch, url, expected):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("TYPESAFE_API_KEY", "for-typesafe")
    for provider in (OPENAI, TYPESAFE):  # no call is made
        assert addresses(JudgeSettings(url=url), provider)[0].authorization == expected


def test_a_providers_key_does_not_follow_its_base_url_variable(monkeypatch):
    with OpenAI() as server:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        judged(None, ["row 1"], backend="openai")
    assert keys_seen(server) == {None}


def test_a_url_from_a_config_gets_no_key_until_the_user_names_it(monkeypatch):
    for name in ("TYPEVET_API_KEY", "OPENAI_API_KEY", "MINE"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("TYPEVET_KEY_ENV", "MINE")
    with OpenAI() as server:
        config = SPAM | {"judge": {"url": server.url}}
        judged(None, ["row 1"], config)
        assert keys_seen(server) == {None}
        server.calls.clear()
        judged(server, ["row 2"], config)
        assert keys_seen(server) == {f"Bearer {KEY}"}


def test_a_config_cannot_name_a_variable():
    with pytest.raises(InputError, match="key_env"):
        judged(None, ["row 1"], SPAM | {"judge": {"key_env": "HOME"}})


def test_a_key_pasted_in_place_of_a_name_is_not_repeated():
    with OpenAI() as server, pytest.raises(InputError, match="name of a variable") as refused:
        judged(server, ["row 1"], key_env=KEY)
    assert KEY not in str(refused.value)


def test_a_redirect_is_not_followed(monkeypatch):
    monkeypatch.setenv("TYPEVET_API_KEY", KEY)
    with OpenAI() as other, OpenAI() as server:
        server.intercept = lambda call: Reply(307, b"", {"location": other.url + call.path})
        with pytest.raises(BackendError, match="redirect"):
            judged(server, ["row 1"])
    assert not other.calls


@pytest.mark.parametrize("status", [400, 401, 404])
@pytest.mark.parametrize("place", ["variable", "password", "query"])
def test_a_key_that_a_server_echoes_is_written_nowhere(
    cli, tmp_path, monkeypatch, caplog, status, place
):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "rows.jsonl").write_text('{"state": "row 1", "gold": "1"}\n')
    (tmp_path / "typevet.toml").write_text('[questions.q]\ntype = "noul"\ninstructions = "Spam?"')
    monkeypatch.setenv("TYPEVET_API_KEY", KEY if place == "variable" else "")
    with OpenAI(intercept=on_rows(refuse(status, f"Bad key {KEY}"))) as server:
        urls = {
            "password": server.url.replace("//", f"//me:{KEY}@"),
            "query": f"{server.url}?k={KEY}",
        }
        result = cli("judge", "rows.jsonl", "--url", urls.get(place, server.url), "-o", "r.json")
    assert result.code == 3
    assert KEY not in result.out + result.err + caplog.text
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_judging_replaces_a_rollouts_sampling_segment():
    with OpenAI() as server:
        judged(f"{server.url}/ng-sampling/temperature=2/v1", ["row 1"])
        judged(server, ["row 2"], gym=True)
    assert all(call.path.startswith("/ng-sampling/null/v1/") for call in server.calls)


@pytest.mark.parametrize("ending", ["", "\n"])
def test_the_key_of_a_callers_client_is_in_no_message(ending):
    headers = {"authorization": f"Bearer {KEY}{ending}"}
    with (
        OpenAI(intercept=lambda call: refuse(400, f"Bad key {KEY}")) as server,
        httpx.Client(base_url=server.url, headers=headers) as client,
        pytest.raises(TypevetError, match="line break" if ending else "Bad key") as refused,
    ):
        vllm_tokenize(client, "judge-1")("A")
    assert KEY not in str(refused.value)


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("127.0.0.2:8000", None),
        ("judge.localhost", None),
        ("gpu1:8000", None),
        ("gpu1:9000", "http://127.0.0.1:3128"),
    ],
)
def test_a_proxy_is_chosen_only_where_it_is_meant(monkeypatch, url, proxy):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "gpu1:8000")
    assert _proxy(parse_address(url).origin) == proxy  # no call is made
