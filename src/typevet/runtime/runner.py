"""The one place that owns concurrency, retries, the cache and progress, for every backend."""

import hashlib
import json
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import orjson
import tenacity

from typevet.backends.ports import Backend, Outcome, Scored
from typevet.digests import digest_json
from typevet.errors import BackendError, RowError, TransientError
from typevet.runtime.cache import AnswerCache
from typevet.runtime.throttle import Throttle

type Progress = Callable[[float], None]
"""Told how much more is done, possibly from another thread."""

_ATTEMPTS = 10
_ATTEMPTS_WHEN_UNREACHABLE = 6
_LONGEST_RETRY_AFTER = 120.0
_LOST_CALLS_IN_AN_OUTAGE = 3
_GRACE_SECONDS = 10.0
_backoff = tenacity.wait_random_exponential(multiplier=0.1, max=4)


class Keyed(Protocol):
    def cache_key(self) -> object:
        """A JSON value that differs whenever the answer could."""
        ...


@dataclass
class Usage:
    calls: int = 0
    retries: int = 0
    scored: int = 0
    cached: int = 0
    input_tokens: int = 0


class Runner[Request: Keyed]:
    def __init__(
        self,
        backend: Backend[Request],
        vet: Callable[[Request, Scored], RowError | None],
        cache: AnswerCache | None = None,
    ) -> None:
        """`vet` finds fault with a fresh reply, which is then neither cached nor used."""
        self.backend = backend
        self.usage = Usage()
        self._vet = vet
        self._cache = cache
        self._judge = cache.register(backend.identity) if cache else 0
        self._salt = (digest_json(backend.identity) + backend.cache_salt).encode()
        self._throttle = Throttle(backend.concurrency)
        self._lock = threading.Lock()
        self._preparing = threading.Lock()
        self._successes = 0
        self._lost_calls = 0

    def run(
        self, requests: Sequence[Request], model: str, progress: Progress | None = None
    ) -> list[Outcome]:
        """An outcome for each request. Equal requests are scored once."""
        salt = self._salt + model.encode()
        keys = [hashlib.sha256(salt + _serialise(request)).digest()[:20] for request in requests]
        outcomes: dict[bytes, Outcome] = dict(self._cache.get(keys)) if self._cache else {}
        missing = {key: r for key, r in zip(keys, requests, strict=True) if key not in outcomes}
        with self._lock:
            self.usage.cached += len(requests) - len(missing)
        if progress:
            progress(len(requests) - len(missing))
        if missing:
            self._score_all(list(missing), list(missing.values()), model, outcomes, progress)
        return [outcomes[key] for key in keys]

    def _score_all(
        self,
        keys: list[bytes],
        requests: list[Request],
        model: str,
        outcomes: dict[bytes, Outcome],
        progress: Progress | None,
    ) -> None:
        with self._preparing:
            self.backend.prepare(requests)
            waiting = deque(self.backend.batches(requests))
        stop = threading.Event()

        def score_next() -> bool:
            try:
                batch = waiting.popleft()
            except IndexError:
                return False
            replies = self._score([requests[position] for position in batch], model, stop)
            fresh = dict(zip([keys[position] for position in batch], replies, strict=True))
            if self._cache:
                kept = {key: reply for key, reply in fresh.items() if isinstance(reply, Scored)}
                self._cache.put(self._judge, kept)
            outcomes.update(fresh)
            if progress:
                progress(len(batch))
            if waiting and self._lost_calls >= _LOST_CALLS_IN_AN_OUTAGE:
                self._lost_calls = 0
                raise BackendError(f"The judge has stopped answering: {replies[0]}")
            return True

        _work_through(score_next, min(self.backend.concurrency, len(waiting)), stop)

    def _score(self, batch: list[Request], model: str, stop: threading.Event) -> list[Outcome]:
        successes = self._successes

        def nothing_works() -> bool:
            return self._successes == successes

        def give_up(state: tenacity.RetryCallState) -> bool:
            dead = _fault(state).unreachable and nothing_works()
            return state.attempt_number >= (_ATTEMPTS_WHEN_UNREACHABLE if dead else _ATTEMPTS)

        def pause(seconds: float) -> None:
            with self._lock:
                self.usage.retries += 1
            stop.wait(seconds)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            wait=_retry_wait,
            stop=give_up,
            sleep=pause,
            reraise=True,
        )
        try:
            replies = retrying(self._call, batch, model, stop)
        except TransientError as error:
            if error.unreachable and nothing_works():
                raise BackendError(str(error)) from None
            with self._lock:
                self._lost_calls += nothing_works()
            return [RowError("server_error", str(error))] * len(batch)
        return [
            (isinstance(reply, Scored) and self._vet(request, reply)) or reply
            for request, reply in zip(batch, replies, strict=True)
        ]

    def _call(self, batch: list[Request], model: str, stop: threading.Event) -> Sequence[Outcome]:
        with self._throttle.slot():
            if stop.is_set():
                raise BackendError("The run was stopped.")
            with self._lock:
                self.usage.calls += 1
            replies = self.backend.score(batch, model)
        if len(replies) != len(batch):
            raise BackendError(f"The port gave {len(replies)} outcomes for {len(batch)} prompts.")
        with self._lock:
            self._successes += 1
            self._lost_calls = 0
            self.usage.scored += len(batch)
            self.usage.input_tokens += sum(r.input_tokens for r in replies if isinstance(r, Scored))
        return replies


def _serialise(request: Keyed) -> bytes:
    key = request.cache_key()
    try:
        return orjson.dumps(key)
    except orjson.JSONEncodeError:  # half an emoji, or an integer past 64 bits
        return json.dumps(key).encode()


def _fault(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientError)
    return error


def _retry_wait(state: tenacity.RetryCallState) -> float:
    return min(_fault(state).retry_after or 0.0, _LONGEST_RETRY_AFTER) + _backoff(state)


def _work_through(step: Callable[[], bool], workers: int, stop: threading.Event) -> None:
    """Call `step` from several threads until it returns False. The first error stops them all."""
    errors: list[BaseException] = []
    finished = threading.Semaphore(0)

    def work() -> None:
        try:
            while not stop.is_set() and step():
                pass
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            finished.release()

    # Daemons, so that a call that hangs cannot keep an interrupted process alive.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            finished.acquire()
            if errors:
                raise errors[0]
    finally:
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:  # calls in flight are paid for, so let them reach the cache
            if thread.is_alive():
                thread.join(max(0.0, deadline - time.monotonic()))
