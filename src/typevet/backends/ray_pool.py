"""Actors on the free cores or GPUs of a Ray cluster, replaced when they die."""

import logging
import socket
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from typevet.backends.settings import JudgeSettings
from typevet.errors import BackendError, InputError, TransientError, TypevetError

_CALLS_PER_ACTOR = 2  # one travels while the other is scored
_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)

type Seat = tuple[str, int]
"""A node's id, and which of its actors: one for each GPU, or one for all its cores."""


@dataclass(slots=True)
class _Member:
    seat: Seat
    cores: int
    actor: Any
    placed: Any
    opened: Any
    """Resolves once the weights are loaded. None after that."""
    calls: int = 0


class _Session:
    """Ray has one connection for a process. The last pool to close ends it, if a pool made it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._ours = False

    def enter(self, address: str) -> None:
        with self._lock:
            if not ray.is_initialized():
                _join(address)
                self._ours = True
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self._ours and not self._users:
                ray.shutdown()
                self._ours = False


_session = _Session()


class ActorPool:
    """Instances of `actor_class`, each started with `open(cores, *arguments)`."""

    def __init__(
        self, settings: JudgeSettings, actor_class: type, arguments: tuple[Any, ...]
    ) -> None:
        self._settings = settings
        self._arguments = arguments
        self._class: Any = ray.remote(actor_class)
        self._members: dict[Seat, _Member] = {}
        self._changed = threading.Condition()
        self._closed = False
        _session.enter(str(settings.ray))
        has_gpus = "GPU" in ray.cluster_resources()
        self.on_gpu = settings.device == "cuda" or (settings.device == "auto" and has_gpus)
        if self.on_gpu and not has_gpus:
            _session.leave()
            raise InputError("The Ray cluster has no GPU. Use --device cpu.")

    @property
    def calls_at_once(self) -> int:
        return _CALLS_PER_ACTOR * max(1, len(self._members))

    @property
    def fewest_cores(self) -> int:
        with self._changed:
            return min((member.cores for member in self._members.values()), default=1)

    def recruit(self) -> None:
        """Start actors on what is free, up to `concurrency` cores or GPUs in all."""
        with self._changed:
            for node, free in available_resources_per_node().items():
                count = int(free.get("GPU" if self.on_gpu else "CPU", 0))
                for number, cores in enumerate([1] * count if self.on_gpu else [count]):
                    if most := self._settings.concurrency:
                        cores = min(cores, most - sum(m.cores for m in self._members.values()))
                    if cores and (node, number) not in self._members:
                        self._start((node, number), cores)

    def _start(self, seat: Seat, cores: int) -> None:
        actor = self._class.options(
            num_cpus=0 if self.on_gpu else cores,
            num_gpus=int(self.on_gpu),
            max_concurrency=_CALLS_PER_ACTOR,
            scheduling_strategy=NodeAffinitySchedulingStrategy(seat[0], soft=False),
        ).remote()
        placed, opened = actor.__ray_ready__.remote(), actor.open.remote(cores, *self._arguments)
        self._members[seat] = _Member(seat, cores, actor, placed, opened)

    def call(self, method: str, *arguments: Any) -> Any:
        """On the least busy actor. Its death is a `TransientError`, so another gets the call."""
        member = self._lease()
        try:
            return self._result(member, getattr(member.actor, method).remote(*arguments))
        finally:
            with self._changed:
                member.calls -= 1
                self._changed.notify()

    def _lease(self) -> _Member:
        deadline = time.monotonic() + self._settings.timeout
        with self._changed:
            while not self._closed:
                self._admit()
                members = self._members.values()
                idle = [m for m in members if m.opened is None and m.calls < _CALLS_PER_ACTOR]
                if idle:
                    member = min(idle, key=lambda member: member.calls)
                    member.calls += 1
                    return member
                # A download may take any time. Only the wait for a place is bounded.
                if any(_is_done(member.placed) for member in members):
                    deadline = time.monotonic() + self._settings.timeout
                elif time.monotonic() > deadline:
                    raise BackendError(
                        f"The Ray cluster had no free {'GPU' if self.on_gpu else 'CPU'} for "
                        f"{self._settings.timeout:g} s. Add a node, or wait longer with --timeout."
                    )
                else:
                    self.recruit()
                self._changed.wait(_POLL_SECONDS)
        raise BackendError("The run was stopped.")

    def _admit(self) -> None:
        for member in list(self._members.values()):
            if member.opened is not None and _is_done(member.opened):
                try:
                    self._result(member, member.opened)
                except TransientError:
                    if not self._members:
                        raise
                except TypevetError as error:
                    self._drop(member)
                    message = f"The Ray node {member.seat[0][:8]} cannot run this judge. {error}"
                    raise type(error)(message) from None
                member.opened = None

    def _result(self, member: _Member, reference: Any) -> Any:
        try:
            return ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, TypevetError):
                raise error.cause from None
            raise
        except RayError as error:
            if "No module named" in str(error):
                raise BackendError(
                    "Install typevet in the Python environment of every node."
                ) from None
            reason = f"An actor on the Ray node {member.seat[0][:8]} died ({type(error).__name__})."
            if self._drop(member):
                _log.warning("%s Its rows go to another.", reason)
            raise TransientError(reason, unreachable=True) from None

    def _drop(self, member: _Member) -> bool:
        with self._changed:
            if self._members.get(member.seat) is not member:
                return False
            del self._members[member.seat]
            ray.kill(member.actor)
            return True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for member in list(self._members.values()):
                self._drop(member)
        _session.leave()


def _is_done(reference: Any) -> bool:
    return bool(ray.wait([reference], timeout=0)[0])


def _join(address: str) -> None:
    try:
        if address != "auto":
            # Ray itself would try a dead address for many minutes.
            socket.create_connection(_host_and_port(address), timeout=10).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, RayError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise BackendError(
            f"Cannot join the Ray cluster at {address} ({reason}). "
            "Run typevet on a machine where `ray start` has started one of its nodes."
        ) from None


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(
        f"--ray takes auto, or the HOST:PORT that `ray start --head` printed, not {address}."
    )
