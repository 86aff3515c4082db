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

from typevet.backends.ports import Backend, Outcome, Scored
from typevet.backends.retries import retrying
from typevet.digests import digest_json
from typevet.errors import BackendError, RowError, TransientError
from typevet.runtime.cache import AnswerCache
from typevet.runtime.throttle import Throttle
from typevet.runtime.workers import work_through

type Progress = Callable[[float], None]
"""Told how much more is done, possibly from another thread."""

_LOST_CALLS_IN_AN_OUTAGE = 3
_LONG_RUN = 20
_PROBES = 5
_FAULTS_OF_THE_JUDGE = ("low_option_mass", "no_logprobs", "bad_probability")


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
        """`vet` finds fault with a fresh reply, which is then neither cached nor used.

        A backend that has `probe_advice` must give one usable answer before a long run. One that
        has `confirm` may refuse a run that is wholly cached.
        """
        self.backend = backend
        self.usage = Usage()
        self._vet = vet
        self._cache = cache
        self._judge = cache.register(backend.identity) if cache else 0
        self._salt = (digest_json(backend.identity) + backend.cache_salt).encode()
        self._throttle = Throttle(backend.concurrency)
        self._lock = threading.Lock()
        self._preparing = threading.Lock()
        self._probe_advice: str = getattr(backend, "probe_advice", "")
        self._confirm: Callable[[], None] = getattr(backend, "confirm", lambda: None)
        self._has_answered = False
        self._last_success = 0.0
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
            self._has_answered |= bool(outcomes)
            self.usage.cached += len(requests) - len(missing)
        if progress:
            progress(len(requests) - len(missing))
        if missing:
            self._score_all(list(missing), list(missing.values()), model, outcomes, progress)
        elif outcomes:
            self._confirm()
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

        def score(batch: Sequence[int]) -> list[Outcome]:
            replies = self._score([requests[position] for position in batch], model, stop)
            fresh = dict(zip([keys[position] for position in batch], replies, strict=True))
            kept = {key: reply for key, reply in fresh.items() if isinstance(reply, Scored)}
            if kept:
                self._has_answered = True
                if self._cache:
                    self._cache.put(self._judge, kept)
            outcomes.update(fresh)
            if progress:
                progress(len(batch))
            if waiting and self._lost_calls >= _LOST_CALLS_IN_AN_OUTAGE:
                self._lost_calls = 0
                raise BackendError(f"The judge has stopped answering: {replies[0]}")
            return replies

        if self._probe_advice and not self._has_answered and len(waiting) >= _LONG_RUN:
            self._probe(waiting, score)
        work_through(waiting, score, self.backend.concurrency, stop)

    def _probe(
        self, waiting: deque[Sequence[int]], score: Callable[[Sequence[int]], list[Outcome]]
    ) -> None:
        """Score one row alone. If it is unreadable, a few from elsewhere tell row from judge."""
        step = len(waiting) // _PROBES
        faults = []
        for probe in range(_PROBES):
            batch = waiting[probe * (step - 1)]
            waiting.remove(batch)
            reply = score(batch)[0]
            if not isinstance(reply, RowError) or reply.code == "server_error":
                return
            faults += [reply] * (reply.code in _FAULTS_OF_THE_JUDGE)
        if 2 * len(faults) > _PROBES:  # a row that is too long says nothing of the judge
            raise BackendError(
                f"The judge failed on {_PROBES} trial rows. {faults[-1]} {self._probe_advice}"
            )

    def _score(self, batch: list[Request], model: str, stop: threading.Event) -> list[Outcome]:
        started = time.monotonic()

        def pause(seconds: float) -> None:
            with self._lock:
                self.usage.retries += 1
            stop.wait(seconds)

        try:
            replies = retrying(lambda: self._last_success, pause)(self._call, batch, model, stop)
        except TransientError as error:
            nothing_works = self._last_success < started
            if error.unreachable and nothing_works:
                raise BackendError(str(error)) from None
            with self._lock:
                self._lost_calls += nothing_works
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
            self._last_success = time.monotonic()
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
