"""Requests that wait at the same time are judged together, and fail one by one."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextvars import copy_context
from math import ceil
from uuid import uuid4

from typevet.errors import BackendError
from typevet.prompts.prompt import Case
from typevet.questions.types import Noul
from typevet.runtime.judge import Judge
from typevet.runtime.judgment import JudgmentResponse

SERVER_ERROR = "server_error"

_QUESTIONS_IN_A_BATCH = 128
_SHARE_OF_TIME_TO_GATHER = 0.1
_MOST_SECONDS_TO_GATHER = 0.1

type _Outcome = JudgmentResponse | Exception


class Batcher:
    """Runs as many batches at once as the backend takes calls, so that it is never idle."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._lanes = judge.port.concurrency
        self._lock = threading.Condition()
        self._waiting: dict[Future[JudgmentResponse], Case] = {}
        self._open_lanes = 0
        self._running = 0

    def probe(self) -> None:
        """Have the model answer a state that no cache holds, or raise the reason it cannot."""
        questions = self._judge.config.questions or {"noul": Noul(instructions="Is this a test?")}
        case = self._judge.case(f"Test {uuid4().hex[:12]}", questions=questions)
        for error in self._judge.judge_many([case])[0].errors.values():
            if error.code == SERVER_ERROR:
                raise BackendError(str(error))

    def submit(self, case: Case) -> Future[JudgmentResponse]:
        """Cancelling the future takes a case that has not started out of the queue."""
        future: Future[JudgmentResponse] = Future()
        with self._lock:
            self._waiting[future] = case
            self._lock.notify_all()
            if self._open_lanes < self._lanes:
                threading.Thread(target=copy_context().run, args=[self._work], daemon=True).start()
                self._open_lanes += 1
        future.add_done_callback(self._forget)
        return future

    def _forget(self, future: Future[JudgmentResponse]) -> None:
        with self._lock:
            self._waiting.pop(future, None)

    def _work(self) -> None:
        while batch := self._take():
            started = time.monotonic()
            outcomes = self._answer(list(batch.values()))
            with self._lock:
                self._running -= len(batch)
            for future, outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
            if len(batch) > 1:
                self._gather(len(batch), time.monotonic() - started)

    def _gather(self, answered: int, seconds: float) -> None:
        """The clients just answered are about to ask again, and a full batch costs less a row."""
        patience = min(seconds * _SHARE_OF_TIME_TO_GATHER, _MOST_SECONDS_TO_GATHER)
        with self._lock:
            self._lock.wait_for(lambda: len(self._waiting) >= answered, patience)

    def _take(self) -> dict[Future[JudgmentResponse], Case]:
        """This lane's share of the work, oldest first. With none, the lane closes."""
        batch: dict[Future[JudgmentResponse], Case] = {}
        with self._lock:
            share = ceil((len(self._waiting) + self._running) / self._lanes)
            room = _QUESTIONS_IN_A_BATCH
            while self._waiting and len(batch) < share:
                future, case = next(iter(self._waiting.items()))
                if batch and len(case.questions) > room:  # small requests do not wait for it
                    break
                del self._waiting[future]
                if future.set_running_or_notify_cancel():
                    batch[future] = case
                    room -= len(case.questions)
            self._running += len(batch)
            self._open_lanes -= not batch
        return batch

    def _answer(self, cases: Sequence[Case]) -> list[_Outcome]:
        """A failure that one case could have caused for all is narrowed down by halves."""
        outcomes: list[_Outcome]
        try:
            outcomes = list(self._judge.judge_many(cases))
        except Exception as error:
            outcomes = [error] * len(cases)
        failed = [at for at, outcome in enumerate(outcomes) if _may_be_shared(outcome)]
        if len(failed) > 1 and not self._is_down(outcomes[failed[0]]):
            for half in (failed[: len(failed) // 2], failed[len(failed) // 2 :]):
                for at, outcome in zip(half, self._answer([cases[at] for at in half]), strict=True):
                    outcomes[at] = outcome
        return outcomes

    def _is_down(self, failure: _Outcome) -> bool:
        if not isinstance(failure, BackendError | JudgmentResponse):
            return False
        try:
            self.probe()
        except Exception:
            return True
        return False


def _may_be_shared(outcome: _Outcome) -> bool:
    if isinstance(outcome, Exception):
        return True
    return any(error.code == SERVER_ERROR for error in outcome.errors.values())
