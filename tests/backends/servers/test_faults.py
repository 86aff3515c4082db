import random
import threading
import time
from collections import Counter
from email.utils import formatdate

import httpx
import pytest

from tests.backends.servers.samples import SPAM, judged, on_rows, rows
from tests.stub_server import RESET, LlamaCpp, OpenAI, Reply, SystemOne, Vllm, refuse
from typevet import BackendError, Judge, RowError
from typevet.backends.servers.address import parse_address
from typevet.backends.servers.faults import refusal

pytestmark = pytest.mark.usefixtures("quick_retries")

FAULTS = [
    refuse(429, "Slow down"),
    refuse(500, "Oops"),
    refuse(503, "Busy"),
    Reply(520, b"<html>Unknown error</html>"),
    RESET,
    Reply(200, b'{"choices": [{"logp'),
    Reply(200, b"<html>Sign in</html>"),
    Reply(200, b"{}"),
    Reply(200, b"null"),
    Reply(200, b"\xff\xfe\x00"),
    Reply(200, b'{"choi', {"content-length": 100, "connection": "close"}),
]


def unreliable(rate):
    """The same calls fail in every run, whichever thread makes them."""
    attempts = Counter()

    def intercept(call):
        key = call.path + call.text
        attempts[key] += 1
        draw = random.Random(f"{attempts[key]}{key}")
        return draw.choice(FAULTS) if draw.random() < rate else None

    return intercept


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        pytest.param(OpenAI, 2000, marks=pytest.mark.heavy),
        (OpenAI, 100),
        (Vllm, 100),
        (LlamaCpp, 100),
        (SystemOne, 100),
    ],
)
def test_a_fifth_of_calls_failing_changes_no_answer(kind, count):
    runs = []
    for intercept in (None, unreliable(0.2)):
        with kind(intercept=intercept) as server, Judge(SPAM, url=server.url, cache=False) as judge:
            answers = [r.answers["spam"].distribution for r in judge.judge_many(rows(count))]
        runs.append((judge.identity, answers))
    assert runs[0] == runs[1]
    assert judge.port.usage.retries > 0.1 * count
    assert judge.port.usage.calls == count + judge.port.usage.retries


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", [LlamaCpp, Vllm, SystemOne])
def test_a_fault_in_any_start_up_call_leaves_the_identity_alone(kind, fault):
    seen = Counter()

    def every_other(call):
        seen[call.path] += 1
        return fault if seen[call.path] in (1, 3) else None

    with kind() as server, Judge(SPAM, url=server.url) as clean:
        server.intercept = every_other
        with Judge(SPAM, url=server.url) as troubled:
            assert troubled.identity == clean.identity


def test_a_row_that_always_fails_is_an_error_and_is_asked_again_next_time():
    with OpenAI(intercept=lambda call: Reply(520) if "row 3." in call.text else None) as server:
        outcomes = judged(server, rows(10))
        assert [at for at, o in enumerate(outcomes) if isinstance(o, RowError)] == [3]
        assert outcomes[3].code == "server_error"
        assert len(server.asked("row 3.")) == 10
        server.intercept, server.calls = None, []
        assert all(0 < answer.noul < 1 for answer in judged(server, rows(10)))
        assert len(server.asked("row ")) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(401, {"error": "Unauthorized"}), "TYPEVET_API_KEY"),
        (Reply(429, {"error": {"message": "No credit", "type": "insufficient_quota"}}), "billing"),
        (refuse(404, "The model is gone"), "The model is gone"),
    ],
)
def test_what_no_retry_can_cure_stops_the_run_at_once(reply, message):
    with OpenAI(intercept=on_rows(reply)) as server:
        with pytest.raises(BackendError, match=message):
            judged(server, rows(500))
        assert len(server.asked("row ")) == 1


def test_a_server_that_dies_stops_the_run_and_the_next_run_resumes():
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        judge.judge_many(rows(30))
        server.stop()
        with pytest.raises(BackendError, match="Is the server running"):
            judge.judge_many(rows(200))
        with OpenAI(port=server.port) as restarted:
            assert all(response.answers for response in judge.judge_many(rows(200)))
            assert len(restarted.asked("row ")) == 170


def test_a_server_that_only_fails_is_not_asked_every_row():
    with OpenAI(intercept=on_rows(Reply(500))) as server:
        with pytest.raises(BackendError, match="stopped answering"):
            judged(server, rows(500), concurrency=2)
        assert len(server.asked("row ")) <= 60


def test_a_call_that_hangs_times_out_and_is_made_again():
    release = threading.Event()
    with OpenAI() as server, Judge(SPAM, url=server.url, timeout=0.5) as judge:
        server.intercept = on_rows(lambda _: len(server.asked("row ")) == 1 and release.wait(60))
        assert judge.judge("row 1").answers
        release.set()
    assert judge.port.usage.retries >= 1


def test_retry_after_is_waited_out():
    times = []

    def once(call):
        times.append(time.monotonic())
        return refuse(429, "Wait", retry_after_ms="300") if len(times) == 1 else None

    with OpenAI(intercept=on_rows(once)) as server:
        judged(server, ["row 1"])
    assert times[1] - times[0] >= 0.3


def test_retry_after_may_be_seconds_a_date_or_nonsense():
    def wait(value):
        response = httpx.Response(429, headers={"retry-after": value})
        return refusal(response, parse_address("localhost"), "/").retry_after

    assert wait("7") == 7
    assert 0 < wait(formatdate(time.time() + 60, usegmt=True)) <= 60
    assert wait("soon") is None


def test_concurrency_settles_near_what_the_server_takes():
    places = threading.Semaphore(4)

    def limited(call):
        if not places.acquire(blocking=False):
            return refuse(429, "Too many")
        time.sleep(0.01)
        return places.release()

    with OpenAI(intercept=on_rows(limited)) as server:
        assert all(0 < answer.noul < 1 for answer in judged(server, rows(200), concurrency=64))
        assert len(server.asked("row ")) < 400


def test_a_reply_that_trickles_in_times_out(monkeypatch):
    def trickle(handler):
        handler.send_response(200)
        handler.send_header("content-length", 1000)
        handler.end_headers()
        for _ in range(1000):
            handler.wfile.write(b" ")
            time.sleep(0.01)

    with OpenAI() as server, Judge(SPAM, url=server.url, timeout=0.5) as judge:
        monkeypatch.setattr("typevet.backends.retries._ATTEMPTS_WHEN_TIMED_OUT", 1)
        monkeypatch.setattr("tests.stub_server._Handler.do_POST", trickle)
        with pytest.raises(RowError, match="did not answer in time"):
            judge.judge("row 1")


@pytest.mark.parametrize("status", [429, 503])
def test_a_wait_of_hours_stops_the_run(status):
    tomorrow = refuse(status, "Daily limit", retry_after="86400")
    with OpenAI(intercept=on_rows(tomorrow)) as server:
        with pytest.raises(BackendError, match="Daily limit"):
            judged(server, rows(100), concurrency=1)
        assert len(server.asked("row ")) == 3
        server.intercept = lambda call: tomorrow
        with pytest.raises(BackendError, match="Daily limit"):
            Judge(SPAM, url=server.url)


def test_a_server_that_took_too_long_is_asked_again():
    faults = [refuse(500, "The upstream took too long")]
    with OpenAI(intercept=on_rows(lambda call: faults and faults.pop())) as server:
        assert 0 < judged(server, ["row 1"])[0].noul < 1


@pytest.mark.parametrize("words", ["insufficient_quota", "My wait was too long"])
def test_a_row_that_a_refusal_repeats_is_not_the_servers_verdict(words):
    echo = Reply(422, {"detail": [{"msg": "Bad value", "input": words}]})
    with SystemOne(intercept=on_rows(echo)) as server:
        assert judged(server, [f"row {words}"])[0].code == "rejected"
