import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from typevet.errors import BackendError
from typevet.runtime.judge import Judge
from typevet.testing import FakeScoringPort

JSON = {"content-type": "application/json"}


class HeldPort(FakeScoringPort):
    """Holds a batch with "hold" in it until `release` is set, and fails one with "poison"."""

    def __init__(self):
        super().__init__(lambda prompt: [1 - len(prompt.state) / 100, len(prompt.state) / 100])
        self.holding, self.release = threading.Event(), threading.Event()
        self.batch_size, self.calls, self.is_down = 64, [], False

    def score(self, requests, model):
        states = [prompt.state for prompt in requests]
        self.calls.append(states)
        if "hold" in states:
            self.holding.set()
            self.release.wait(20)
        elif "poison" in states or self.is_down:
            raise BackendError("The engine failed.")
        return super().score(requests, model)


@pytest.fixture
def busy(served, questions, stack, until):
    """A server with a full queue: one request being judged, and `states` waiting behind it."""

    def start(states, **settings):
        port = HeldPort()
        judge = Judge({"questions": {"late": questions["late"]}}, port=port, cache=False)
        client = served(judge=judge, **{"max_queue": len(states) + 1} | settings)
        pool = ThreadPoolExecutor(64)
        stack.callback(pool.shutdown)
        stack.callback(port.release.set)
        pool.submit(client.ask, state="hold")
        assert port.holding.wait(20)
        port.calls.clear()
        client.cases, make_case = [], judge.case
        judge.case = lambda *given, **named: (
            client.cases.append(given) or make_case(*given, **named)
        )
        bodies = [state if isinstance(state, dict) else {"state": state} for state in states]
        replies = [pool.submit(client.ask, **body) for body in bodies]
        until(lambda: len(client.cases) == len(states))
        client.get("/health")  # the event loop has queued the last of them
        return client, port, replies

    return start


def test_waiting_requests_are_one_batch_and_each_gets_its_own_answer(busy):
    _, port, replies = busy(["x" * length for length in range(1, 21)])
    port.release.set()
    nouls = [reply.result().json()["answers"]["late"]["noul"] for reply in replies]
    assert nouls == pytest.approx([length / 100 for length in range(1, 21)])
    assert list(map(len, port.calls)) == [20]


def test_one_request_cannot_fail_its_batch(busy):
    _, port, replies = busy(["a", "b", "poison", "c", "d"])
    port.release.set()
    assert [reply.result().status_code for reply in replies] == [200, 200, 502, 200, 200]


def test_an_outage_is_not_tried_request_by_request_and_ends_with_the_next_answer(busy):
    client, port, replies = busy(list("abcdefgh"))
    port.is_down = True
    port.release.set()
    assert {reply.result().status_code for reply in replies} == {502}
    assert len(port.calls) == 2
    port.is_down = False
    assert client.ask(state="a").is_success


def test_a_full_queue_refuses_and_then_recovers(busy):
    client, port, replies = busy(["a", "b"])
    for _ in range(30):
        refused = client.ask(state="more")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert client.get("/health").is_success
    port.release.set()
    assert all(reply.result().is_success for reply in replies)
    assert client.ask(state="more").is_success


def test_large_bodies_fill_the_queue_sooner(busy):
    body = {"state": "a", "ignored": "x" * 1_900_000}
    client, port, replies = busy([body] * 4, max_queue=8, max_body_bytes=2**21)
    assert client.ask(**body).status_code == 429
    assert client.ask(state=7).status_code == 422
    port.release.set()
    assert all(reply.result().is_success for reply in replies)
    assert client.ask(**body).is_success


def test_a_request_with_very_many_questions_is_a_batch_of_its_own(busy):
    many = {str(n): {"type": "noul", "instructions": f"{n}?"} for n in range(200)}
    _, port, replies = busy(["a", {"state": "many", "questions": many}, "b"])
    port.release.set()
    assert all(reply.result().is_success for reply in replies)
    assert not any("many" in call and len(set(call)) > 1 for call in port.calls)


def test_a_client_that_leaves_frees_its_place_and_is_not_judged(busy, until):
    client, port, _ = busy([], max_queue=2)
    with closing(HTTPConnection("127.0.0.1", client.base_url.port)) as leaver:
        leaver.request("POST", "/v1/systemone", '{"state": "left"}', JSON)
        until(lambda: client.cases)
        assert client.ask().status_code == 429
    until(lambda: client.ask().status_code == 422)
    port.release.set()
    assert client.ask(state="next").is_success
    assert port.calls == [["next"]]
