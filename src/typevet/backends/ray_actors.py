"""An in-process backend, run by the actors of a Ray cluster. It stays the same judge."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from itertools import batched
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from typevet.backends import registry
from typevet.backends.ports import Outcome, ScoringBackend
from typevet.backends.settings import JudgeSettings
from typevet.errors import BackendError, InputError, TransientError
from typevet.prompts.prompt import Message, Prompt

if TYPE_CHECKING:
    from typevet.backends.ray_pool import ActorPool

_MOST_CALLS = 1024
_PROMPTS_PER_CORE = 16
_PROMPTS_PER_GPU = 256
_IMAGE_PROMPTS = 4


class RayBackend(ScoringBackend):
    """Only prompts and scores travel. A fully cached run never joins the cluster."""

    def __init__(self, settings: JudgeSettings) -> None:
        if settings.device.startswith("cuda:"):
            raise InputError("Ray hands out the GPUs, so --ray takes --device auto, cpu or cuda.")
        self._settings = settings
        self._local = _in_process(settings)
        self._joining = threading.Lock()
        self._pool: ActorPool | None = None
        self._checked: set[object] = set()
        self.model = self._local.model
        self.identity = self._local.identity
        self.default_format = self._local.default_format
        self.concurrency = _MOST_CALLS  # until the cluster is known

    @property
    def sees_images(self) -> bool:  # type: ignore[override]
        return self._local.sees_images

    def _joined(self) -> "ActorPool":
        with self._joining:
            if self._pool is None:
                if not find_spec("ray"):
                    raise InputError(
                        "--ray needs an extra. In a checkout of typevet, run "
                        "`pip install '.[ray]'`, here and on every node."
                    )
                from typevet.backends.ray_pool import ActorPool

                arguments = (self._worker_settings(), self.identity, version("typevet"))
                self._pool = ActorPool(self._settings, ScoringActor, arguments)
            return self._pool

    def _worker_settings(self) -> dict[str, Any]:
        """Names the weights so that no node can take the name to mean others."""
        folder = Path(os.path.expanduser(self._settings.model or self.model))  # noqa: PTH111
        weights = {"model": self.model, "revision": self.identity["revision"]}
        if folder.is_dir():
            weights = {"model": str(folder.resolve())}
        return self._settings.model_dump(include={"backend", "precision", "device"}) | weights

    def prepare(self, requests: Sequence[Prompt]) -> None:
        pool = self._joined()
        pool.recruit()
        kinds = {(p.controls, p.answer_prefix, p.token_ids): p for p in requests}
        if unchecked := [kinds[kind] for kind in kinds.keys() - self._checked]:
            with suppress(TransientError):  # an actor also checks what it is about to score
                pool.call("check", unchecked)
                self._checked.update(kinds)
        self.concurrency = min(pool.calls_at_once, _MOST_CALLS)

    def batches(self, requests: Sequence[Prompt]) -> Iterable[Sequence[int]]:
        """Shares of neighbouring prompts, which each actor cuts into its engine's batches."""
        pool = self._joined()
        size = _PROMPTS_PER_GPU if pool.on_gpu else _PROMPTS_PER_CORE * pool.fewest_cores
        if any(prompt.media for prompt in requests):
            size = _IMAGE_PROMPTS
        texts = [prompt.text for prompt in requests]
        # An encoder gains from like lengths, and a causal model from shared prefixes.
        keys: list[Any] = texts
        if self.identity["backend"] == "embedded":
            keys = [-len(text) for text in texts]
        order = sorted(range(len(requests)), key=keys.__getitem__)
        return batched(order, min(size, ceil(len(requests) / self.concurrency)))

    def score(self, requests: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        return cast(list[Outcome], self._joined().call("score", list(requests)))

    def as_read(self, prompt: Prompt) -> str:
        return self._local.as_read(prompt)

    def close(self) -> None:
        with self._joining:
            if self._pool:
                self._pool.close()
            self._pool = None
        self._local.close()


class ScoringActor:
    """Runs on a node, with one copy of the weights for all the cores that it was given."""

    def open(
        self, cores: int, settings: dict[str, Any], identity: dict[str, Any], release: str
    ) -> None:
        os.environ["OMP_NUM_THREADS"] = str(cores)  # both engines size themselves by it
        self._backend = _in_process(JudgeSettings(**settings))
        if version("typevet") != release:
            raise BackendError(f"Its typevet is {version('typevet')}. Install {release} there.")
        if self._backend.identity != identity:
            raise BackendError(f"Its {settings['model']} holds other files than the folder here.")
        self._backend.prepare([Prompt((Message("user", ("Load the weights.",)),), ())])
        self._preparing = threading.Lock()
        self._threads = ThreadPoolExecutor(self._backend.concurrency)

    def check(self, prompts: list[Prompt]) -> None:
        with self._preparing:
            self._backend.prepare(prompts)

    def score(self, prompts: list[Prompt]) -> list[Outcome]:
        with self._preparing:
            self._backend.prepare(prompts)
            batches = list(self._backend.batches(prompts))

        def score_batch(batch: Sequence[int]) -> Sequence[Outcome]:
            return self._backend.score([prompts[at] for at in batch], self._backend.model)

        outcomes: dict[int, Outcome] = {}
        for batch, scored in zip(batches, self._threads.map(score_batch, batches), strict=True):
            outcomes.update(zip(batch, scored, strict=True))
        return [outcomes[at] for at in range(len(prompts))]


def _in_process(settings: JudgeSettings) -> ScoringBackend:
    return cast(ScoringBackend, registry.open_backend(settings.model_copy(update={"ray": None})))


def open_backend(settings: JudgeSettings) -> RayBackend:
    return RayBackend(settings)
