import itertools
import threading

import pytest

from tests.backends.servers.samples import SPAM, judged, on_rows, rows
from tests.stub_server import RESET, OpenAI, SystemOne, Vllm, refuse
from typevet import BackendError, InputError, Judge
from typevet.runtime import ScoringJudgmentAdapter

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.mark.parametrize(
    ("kind", "backend"), [(OpenAI, "openai"), (Vllm, "vllm"), (SystemOne, "systemone")]
)
def test_a_url_alone_finds_the_server_and_the_model(kind, backend):
    with kind() as server, Judge(SPAM, url=server.url) as judge:
        assert (judge.identity["backend"], judge.identity["model"]) == (backend, "judge-1")
        assert str(server.port) not in str(judge.identity)


def test_a_gateway_in_front_of_vllm_is_read_as_a_chat_server():
    with OpenAI() as server:
        server.owner = "vllm"
        with Judge(SPAM, url=server.url) as judge:
            assert judge.identity["backend"] == "openai"


def test_several_models_need_a_choice():
    listing = {"data": [{"id": "small"}, {"id": "large"}]}
    with OpenAI(intercept=lambda call: listing) as server:
        with pytest.raises(InputError, match="--model: large, small"):
            Judge(SPAM, url=server.url)
        assert all(call.path == "/v1/models" for call in server.calls)


@pytest.mark.parametrize("kind", [OpenAI, Vllm, SystemOne])
def test_other_weights_behind_the_same_url_and_name_miss_the_cache(kind):
    with kind() as server:
        for weights, calls in [("", 1), ("", 1), ("tuned", 2), ("", 2)]:
            server.weights = weights
            judged(server, ["row 1"])
            assert len(server.asked("row 1")) == calls


def test_two_confident_models_differ_while_jitter_does_not():
    with OpenAI() as server:
        for tail, calls in [(1e-3, 1), (1.02e-3, 1), (1e-4, 2)]:
            server.shares = lambda text, tail=tail: {"0": 1 - 2 * tail, "1": tail, "x": tail}
            judged(server, ["row 1"])
            assert len(server.asked("row 1")) == calls


def test_a_model_that_changes_during_a_run_stops_it():
    with SystemOne() as server, Judge(SPAM, url=server.url) as judge:
        server.model = "judge-2"
        with pytest.raises(BackendError, match="another model"):
            judge.judge("row 1")


def test_replicas_share_the_rows_and_the_cache():
    with OpenAI() as one, OpenAI() as two:
        judged([one.url, two.url], rows(200))
        counts = [len(server.asked("row ")) for server in (one, two)]
        assert sum(counts) == 200
        assert min(counts) > 20
        judged(two, rows(200))
        assert len(two.asked("row ")) == counts[1]


@pytest.mark.parametrize("kind", [OpenAI, SystemOne])
def test_a_replica_that_dies_mid_run_loses_no_row(kind):
    with kind() as one, kind() as two:
        expected = judged(two, rows(200), cache=False)
        dying = threading.Lock()

        def die(call):
            if len(one.calls) > 15 and dying.acquire(blocking=False):
                one.stop()
            return RESET if dying.locked() else None

        one.intercept = on_rows(die)
        assert judged([one.url, two.url], rows(200), cache=False) == expected
        assert dying.locked()


def test_a_replica_that_is_down_at_the_start_is_left_out(caplog):
    with OpenAI() as down, OpenAI() as up:
        down.stop()
        assert all(0 < answer.noul < 1 for answer in judged([down.url, up.url], rows(30)))
    assert "Going on without one replica" in caplog.text


@pytest.mark.parametrize("other", [{"model": "judge-2"}, {"weights": "tuned"}])
def test_replicas_of_different_models_are_refused(other):
    with OpenAI() as one, OpenAI(**other) as two:
        with pytest.raises(BackendError, match="one and the same model"):
            judged([one.url, two.url], rows(30))
        assert not one.asked("row ")


def test_a_server_that_comes_back_with_other_weights_is_refused():
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        server.stop()
        with pytest.raises(BackendError, match="Cannot reach"):
            judge.judge("row 1")
        with (
            OpenAI(weights="tuned", port=server.port),
            pytest.raises(BackendError, match="another"),
        ):
            judge.judge("row 1")


def test_a_restart_between_two_calls_is_noticed_too(monkeypatch):
    monkeypatch.setattr("typevet.backends.servers.replicas._SECONDS_TO_RESTART", 0)
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        judge.judge("row 0")
        server.stop()
        with (
            OpenAI(weights="tuned", port=server.port),
            pytest.raises(BackendError, match="another"),
        ):
            judge.judge("row 1")


def confident(tail):
    return lambda text: {"0": 1 - 2 * tail, "1": tail, "x": tail}


@pytest.fixture
def always_checking(monkeypatch):
    monkeypatch.setattr("typevet.backends.servers.replicas._SECONDS_TO_RESTART", 0)


@pytest.mark.parametrize("row", ["row 0", "row 1"], ids=["cached", "new"])
@pytest.mark.parametrize(("before", "after"), [(1e-3, 1e-4), (0.2, 0.26)])
def test_an_open_judge_notices_a_near_checkpoint(always_checking, row, before, after):
    with OpenAI(shares=confident(before)) as server, Judge(SPAM, url=server.url) as judge:
        judge.judge("row 0")
        server.shares = confident(after)
        with pytest.raises(BackendError, match="another model"):
            judge.judge(row)
        assert not server.asked("row 1")


@pytest.mark.parametrize("tails", [[0.26, 0.2], [0.26, 0.15]], ids=["once", "always"])
def test_a_server_that_jitters_is_not_another_model(always_checking, tails):
    with OpenAI(shares=confident(0.2)) as server, Judge(SPAM, url=server.url) as judge:
        turns = itertools.cycle(tails)
        server.shares = lambda text: confident(next(turns))(text)
        assert judge.judge("row 1").answers


def test_cached_answers_outlast_an_outage(always_checking):
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        before = judge.judge("row 1")
        server.stop()
        assert judge.judge("row 1").answers == before.answers


def test_replicas_of_two_confident_models_are_refused():
    with OpenAI(shares=confident(1e-3)) as one, OpenAI(shares=confident(1e-4)) as two:
        with pytest.raises(BackendError, match="one and the same model"):
            judged([one.url, two.url], rows(30))
        assert not one.asked("row ")


def test_a_row_does_not_wait_for_a_replica_while_another_is_free():
    away = on_rows(refuse(503, "Maintenance", retry_after="3600"))
    with OpenAI(intercept=away) as one, OpenAI() as two:
        assert all(0 < answer.noul < 1 for answer in judged([one.url, two.url], rows(30)))
        assert len(one.asked("row ")) == 1


def test_a_server_does_not_answer_under_another_models_name():
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        adapter = ScoringJudgmentAdapter(judge.port.backend)
        with pytest.raises(InputError, match="not 'judge-2'"):
            adapter.judge("row 1", SPAM["questions"], "judge-2")
        assert not server.asked("row 1")


@pytest.mark.parametrize("state", ["row 1", {"text": "row 1"}])
def test_one_state_is_not_taken_for_a_batch(state):
    with OpenAI() as server, pytest.raises(InputError, match="list of states"):
        judged(server, state)
