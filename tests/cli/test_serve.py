import json
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import httpx
import pytest

MODEL = ("--model", "google/flan-t5-small")
DEMO = Path(__file__).parents[2] / "evals" / "demo"


@pytest.fixture
def fake_backend(monkeypatch):
    from typevet.testing import FakeScoringPort

    monkeypatch.setattr("typevet.runtime.judge.open_backend", lambda settings: FakeScoringPort())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "judge.example"])
def test_an_address_that_others_could_reach_needs_a_key(cli, fake_backend, monkeypatch, host):
    monkeypatch.setattr("typevet.server.listening._bound", lambda *_: pytest.fail("it listened"))
    monkeypatch.setenv("TYPEVET_SERVE_KEY", " ")
    run = cli("serve", "--host", host)
    assert run.code == 2
    assert "set TYPEVET_SERVE_KEY" in run.err


def test_a_taken_port_is_one_sentence(cli, fake_backend):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("serve", "--port", taken.getsockname()[1])
    assert run.code == 2
    assert "Cannot listen on 127.0.0.1" in run.err


@pytest.mark.heavy
def test_the_embedded_judge_gives_the_same_probabilities_through_the_server(cli):
    def judged(*flags):
        run = cli("judge", "-c", config, "--json", *flags)
        assert run.code == 0, run.err
        return json.loads(run.out)

    config = DEMO / "teams.toml"
    command = [sys.executable, "-m", "typevet", "serve", "-c", config, *MODEL, "--port", "0"]
    # A shell's background job inherits an ignored Ctrl-C, and would pass that on.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*command, "--no-cache"], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as server:
        try:
            url = next(line for line in server.stderr if "Serving" in line).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            through, direct = judged("--backend", "systemone", "--url", url), judged(*MODEL)
            reply = httpx.post(f"{url}/v1/systemone", json={"state": "Hello."}, trust_env=False)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read().strip(), server.wait()) == ("", 130)
    assert len(direct["rows"]) == 40
    for got, wanted in zip(through["rows"], direct["rows"], strict=True):
        assert got["probabilities"] == pytest.approx(wanted["probabilities"], abs=1e-5)
    assert reply.json()["digests"].items() <= direct["digests"].items()
    assert reply.json()["usage"]["input_tokens"] > 20
