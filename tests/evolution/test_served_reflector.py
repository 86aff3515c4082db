import time

import pytest

from tests.evolving import CONFIG, evolve
from tests.stub_server import OpenAI, refuse
from typevet import TypevetError


def reflected(server, **options):
    return evolve(reflector_url=server.url, components="instructions", budget=200, **options)


@pytest.mark.parametrize(("key_env", "sent"), [(None, None), ("OWN_KEY", "Bearer own")])
def test_the_judges_key_never_goes_to_the_reflector(monkeypatch, key_env, sent):
    monkeypatch.setenv("TYPEVET_API_KEY", "judges")
    monkeypatch.setenv("OWN_KEY", "own")
    with OpenAI() as server:
        reflected(server, reflector_key_env=key_env)
    assert {call.headers.get("Authorization") for call in server.calls} == {sent}


def test_a_rerun_names_the_same_model_and_never_its_path():
    with OpenAI("/home/dana/small.gguf") as server:
        first = reflected(server, cache=True).receipt
        server.calls.clear()
        second = reflected(server, cache=True).receipt
    assert first["search"]["reflector"] == "small.gguf"
    assert not server.asked("messages")
    assert first.digest == second.digest


def test_another_model_at_the_same_url_is_asked_afresh():
    with OpenAI("one") as server:
        reflected(server, cache=True)
        server.model = "two"
        assert reflected(server, cache=True).receipt["search"]["reflector"] == "two"
    assert server.asked('"model": "two"')


@pytest.mark.parametrize("model", [None, "judge-1"])
def test_its_faults_name_the_reflector_and_its_own_flags(model):
    with (
        OpenAI(intercept=lambda call: refuse(401, "No key.")) as server,
        pytest.raises(TypevetError, match=r"reflector failed.*--reflector-key-env"),
    ):
        reflected(server, reflector=model)


def test_a_timeout_gives_advice_that_fits_a_reflector():
    config = CONFIG | {"judge": {"timeout": 0.05}}
    with (
        OpenAI(intercept=lambda call: time.sleep(1)) as server,
        pytest.raises(TypevetError, match="Raise --timeout, and run the same command"),
    ):
        reflected(server, config=config, reflector="judge-1")
