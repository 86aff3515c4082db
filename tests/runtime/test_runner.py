import threading
from contextlib import ExitStack, closing
from contextvars import ContextVar

import pytest

from typevet import BackendError, RowError
from typevet.errors import TransientError
from typevet.prompts.prompt import Message, Prompt
from typevet.runtime.cache import AnswerCache
from typevet.runtime.readout import vet_scores
from typevet.runtime.runner import Runner
from typevet.runtime.throttle import Throttle
from typevet.testing import FakeScoringPort


def prompts(numbers):
    return [Prompt((Message("user", (str(number),)),), ("0", "1")) for number in numbers]


def by_number(prompt):
    share = (int(prompt.text) + 1) / 1000
    return [share, 1 - share]


def test_outcomes_keep_their_order_and_equal_prompts_are_scored_once():
    port, done = FakeScoringPort(by_number), []
    port.concurrency, port.batch_size = 8, 3
    numbers = [*range(99, -1, -1), 5, 5]
    outcomes = Runner(port, vet_scores).run(prompts(numbers), "m", done.append)
    assert outcomes == FakeScoringPort(by_number).score(prompts(numbers), "m")
    assert (len(port.prompts), sum(done)) == (100, 102)


def test_only_good_answers_are_cached():
    bad = {"1": RowError("too_long", "No."), "2": [7.0, 0.1]}
    port = FakeScoringPort(lambda prompt: bad.get(prompt.text) or by_number(prompt))
    with closing(AnswerCache()) as cache:
        Runner(port, vet_scores, cache).run(prompts(range(4)), "m")
        bad.clear()
        runner = Runner(port, vet_scores, cache)
        runner.run(prompts(range(4)), "m")
        assert [prompt.text for prompt in port.prompts[4:]] == ["1", "2"]
        assert (runner.usage.cached, runner.usage.scored) == (2, 2)
        runner.run(prompts([0]), "another model")
        assert runner.usage.scored == 3


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), BackendError("Gone.")])
def test_a_stopped_run_keeps_its_finished_rows(stop):
    def reply(prompt):
        if len(port.prompts) == 7:
            raise stop
        return by_number(prompt)

    port = FakeScoringPort(reply)
    port.batch_size = 1
    with closing(AnswerCache()) as cache:
        runner = Runner(port, vet_scores, cache)
        with pytest.raises(type(stop)):
            runner.run(prompts(range(20)), "m")
        runner.run(prompts(range(20)), "m")
    assert len(port.prompts) == 21


def test_a_port_that_loses_a_prompt_is_not_believed():
    port = FakeScoringPort()
    port.score = lambda requests, model: []
    with pytest.raises(BackendError, match="0 outcomes for 2"):
        Runner(port, vet_scores).run(prompts(range(2)), "m")


def test_a_port_sees_the_callers_context():
    share = ContextVar("share")
    share.set(1.0)
    port = FakeScoringPort(lambda prompt: [share.get(), 0])
    assert Runner(port, vet_scores).run(prompts([1]), "m")[0].logprobs[0] == 0


def admits(throttle, count):
    """Whether `count` calls may be in flight at once."""
    inside = threading.Barrier(count + 1, timeout=0.5)

    def call():
        with throttle.slot():
            try:
                inside.wait()
            except threading.BrokenBarrierError:
                return

    threads = [threading.Thread(target=call) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        inside.wait()
    except threading.BrokenBarrierError:
        return False
    finally:
        for thread in threads:
            thread.join()
    return True


def test_the_throttle_halves_once_for_a_burst_of_refusals_and_recovers():
    throttle = Throttle(8)
    with pytest.raises(TransientError), ExitStack() as burst:
        for _ in range(8):
            burst.enter_context(throttle.slot())
        raise TransientError("Busy.", throttled=True)
    assert admits(throttle, 4)
    assert not admits(throttle, 6)
    for _ in range(50):
        with throttle.slot():
            pass
    assert admits(throttle, 8)
