"""The backend over one server, or over several replicas of one model."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from typevet.backends.fingerprints import as_text
from typevet.backends.ports import Backend, Outcome, ScoringBackend
from typevet.backends.retries import LONGEST_RETRY_AFTER, insist, retrying
from typevet.backends.servers.address import addresses
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import malformed_replies
from typevet.backends.servers.served import Served
from typevet.backends.servers.server import Server, another_model, describe
from typevet.backends.settings import JudgeSettings
from typevet.errors import BackendError, JudgmentValidationError, RowError, TransientError
from typevet.prompts.prompt import Prompt

_SECONDS_BETWEEN_CHECKS = 60.0
_SECONDS_TO_RESTART = 2.0  # a silence this long leaves time to load another model
_LONGEST_REST_SECONDS = 10.0
_READINGS_OF_A_CHANGE = 3
_log = logging.getLogger(__name__)


@dataclass
class _Replica[Request]:
    server: Server[Request]
    met_as: Served | None = None
    checked: float | None = None
    answered: float = 0.0
    in_flight: int = 0
    failures: int = 0
    resting_until: float = 0.0
    checking: threading.Lock = field(default_factory=threading.Lock)


class ServerBackend[Request](Backend[Request]):
    def __init__(self, kind: type[Server[Request]], settings: JudgeSettings) -> None:
        places = [address.for_judging() for address in addresses(settings, kind.provider)]
        self._replicas = [
            _Replica(kind(Endpoint(place, settings.timeout), settings.model)) for place in places
        ]
        self._lock = threading.Lock()
        try:
            self._served, server = self._meet_replicas()
        except BaseException:
            self.close()
            raise
        self.model = server.model
        self._names = (self.model, settings.model)
        self.identity = self._served.identity
        self.fingerprint = as_text(self._served.fingerprint)
        self.cache_salt = self._served.cache_salt() if settings.cache else ""
        self.concurrency = settings.concurrency or server.concurrency * len(places)
        self.probe_advice = server.probe_advice

    @cached_property
    def sees_images(self) -> bool:  # type: ignore[override]
        return insist(lambda: self._on_a_replica(lambda server: server.sees_images()))

    def prepare(self, requests: Sequence[Request]) -> None:
        try:
            insist(lambda: self._on_a_replica(lambda server: server.prepare(requests)))
        except RowError as error:
            raise BackendError(str(error)) from None

    def score(self, requests: Sequence[Request], model: str, /) -> Sequence[Outcome]:
        if model not in self._names:
            raise JudgmentValidationError(f"This judge is {self.model!r}, not {model!r}.")
        return self._on_a_replica(lambda server: [server.outcome(one) for one in requests])

    def confirm(self) -> None:
        """Stop before cached answers stand in for another model. They outlast an outage."""
        now = time.monotonic()
        if any(replica.resting_until <= now for replica in self._replicas):
            with suppress(TransientError):
                self._on_a_replica(lambda server: None, reaches_it=False)

    def close(self) -> None:
        for replica in self._replicas:
            replica.server.endpoint.close()

    def _meet_replicas(self) -> tuple[Served, Server[Request]]:
        """Those that are down are left to be checked when they first answer."""

        def meet(replica: _Replica[Request]) -> Served | TransientError:
            try:
                return retrying()(describe, replica.server)
            except TransientError as error:
                return error

        if self._replicas[1:]:
            with ThreadPoolExecutor(len(self._replicas)) as pool:
                found = list(pool.map(meet, self._replicas))
        else:
            found = [meet(self._replicas[0])]
        pairs = list(zip(self._replicas, found, strict=True))
        up = [(served, replica.server) for replica, served in pairs if isinstance(served, Served)]
        if not up:
            raise BackendError(str(found[0]))
        for replica, served in pairs:
            if isinstance(served, TransientError):
                _log.warning("Going on without one replica. %s", served)
                replica.resting_until = time.monotonic() + _LONGEST_REST_SECONDS
            elif served.is_like(up[0][0]):
                replica.met_as, replica.checked = served, time.monotonic()
            else:
                raise another_model(replica.server)
        return up[0]

    def _on_a_replica[Result](
        self, call: Callable[[Server[Request]], Result], *, reaches_it: bool = True
    ) -> Result:
        """Uses the least busy one. One that fails rests, for longer each time."""
        with self._lock:
            now = time.monotonic()
            replica = min(self._replicas, key=lambda r: (max(r.resting_until, now), r.in_flight))
            replica.in_flight += 1
        try:
            with malformed_replies(replica.server.endpoint.address):
                self._check(replica)
                result = call(replica.server)
        except TransientError as error:
            replica.failures += 1
            rest = min(0.05 * 2 ** min(replica.failures, 10), _LONGEST_REST_SECONDS)
            now = time.monotonic()
            replica.resting_until = now + rest
            if error.retry_after and any(r.resting_until <= now for r in self._replicas):
                # The wait is this replica's, and another can take the row meanwhile.
                replica.resting_until += min(error.retry_after, LONGEST_RETRY_AFTER)
                error.retry_after = None
            if error.unreachable:  # whatever answers there next is another process
                replica.checked = None
            raise
        finally:
            with self._lock:
                replica.in_flight -= 1
        if reaches_it:
            replica.failures = 0
            replica.answered = time.monotonic()
        return result

    def _check(self, replica: _Replica[Request]) -> None:
        def is_due() -> bool:
            checked, now = replica.checked, time.monotonic()
            if checked is None or not self._served.fingerprint:  # a fixed version needs no check
                return checked is None
            silence = now - max(checked, replica.answered)
            return now - checked > _SECONDS_BETWEEN_CHECKS or silence > _SECONDS_TO_RESTART

        if not is_due():
            return
        # Calls that queue here behind a host that does not answer would each wait for it in turn.
        failures = replica.failures
        with replica.checking:
            if is_due() and replica.checked is None and replica.failures > failures:
                address = replica.server.endpoint.address
                raise TransientError(
                    f"Cannot reach {address}. Is the server running?", unreachable=True
                )
            if is_due():
                if not self._has_the_model(replica):
                    replica.checked = None  # or a late reply would let the next call through
                    raise another_model(replica.server)
                replica.checked = time.monotonic()

    def _has_the_model(self, replica: _Replica[Request]) -> bool:
        """Jitter goes away or varies when the server is asked again, and new weights do not."""
        readings = []
        for _ in range(_READINGS_OF_A_CHANGE):
            served = describe(replica.server)
            if replica.met_as is None and served.is_like(self._served):
                replica.met_as = served
            if replica.met_as and served.repeats(replica.met_as):
                return True
            readings.append(served)
        is_steady = all(served.repeats(readings[0]) for served in readings)
        return not is_steady and any(served.is_like(self._served) for served in readings)


class ScoringServerBackend(ServerBackend[Prompt], ScoringBackend):
    def as_read(self, prompt: Prompt) -> str:
        return insist(lambda: self._on_a_replica(lambda server: server.as_read(prompt)))
