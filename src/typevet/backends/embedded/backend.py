"""The embedded judge as a scoring backend. It loads nothing until a prompt misses the cache."""

import os
import re
import threading
from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

from typevet.backends.embedded.weights import converted_folder
from typevet.backends.hub import find_checkpoint
from typevet.backends.ports import Outcome, Scored, ScoringBackend
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError, RowError
from typevet.prompts.prompt import Prompt

if TYPE_CHECKING:
    from typevet.backends.embedded.engine import Engine
    from typevet.backends.embedded.tokens import PromptTokenizer

DEFAULT_MODEL = "google/flan-t5-base"

_MOST_WORKERS = 16
_LONGEST_CHARACTERS = 5000
_CPU_BATCH_CHARACTERS = 1800  # more spills out of a core's cache, and less rereads the weights
_GPU_BATCH_CHARACTERS = 32_000


class EmbeddedBackend(ScoringBackend):
    default_format = "letters-v1"

    def __init__(self, settings: JudgeSettings) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", settings.device):
            raise InputError("The embedded judge's device is auto, cpu, cuda or cuda:N.")
        if settings.precision == "float16":
            raise InputError("FLAN-T5 overflows in float16. Use float32, bfloat16 or int8.")
        self._settings = settings
        self._checkpoint = find_checkpoint(settings.model or DEFAULT_MODEL, settings.revision)
        self._loading = threading.Lock()
        self._engine: Engine | None = None
        self.model = self._checkpoint.name
        self.concurrency = min(settings.concurrency or _MOST_WORKERS, os.cpu_count() or 1)
        self.identity = {
            "backend": "embedded",
            **self._checkpoint.identity,
            "precision": settings.precision,
        }

    @cached_property
    def tokenizer(self) -> "PromptTokenizer":
        from typevet.backends.embedded.tokens import PromptTokenizer

        return PromptTokenizer(converted_folder(self._checkpoint))

    def _loaded(self) -> "Engine":
        with self._loading:
            if self._engine is None:
                from typevet.backends.embedded.engine import Engine

                folder = converted_folder(self._checkpoint)
                device, precision = self._settings.device, self._settings.precision
                cores = _usable_cores()
                self.concurrency = cores // ceil(cores / self.concurrency)  # equal shares
                self._engine = Engine(folder, device, precision, self.concurrency, cores)
            return self._engine

    def prepare(self, requests: Sequence[Prompt]) -> None:
        for prompt in requests:
            self.tokenizer.control_ids(prompt)
        # Row errors are never cached, so a run may have nothing else left to do.
        if not self._engine and any(isinstance(self.tokenizer.encode(p), list) for p in requests):
            self._loaded()

    def batches(self, requests: Sequence[Prompt]) -> list[list[int]]:
        sizes = [min(len(prompt.text), _LONGEST_CHARACTERS) for prompt in requests]
        if self._engine and self._engine.on_gpu:
            return even_batches(sizes, _GPU_BATCH_CHARACTERS, self.concurrency)
        if self._settings.precision == "int8":  # its rounding would vary with the other rows
            return [[position] for position in range(len(requests))]
        return even_batches(sizes, _CPU_BATCH_CHARACTERS, self.concurrency)

    def score(self, requests: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        encoded = [self.tokenizer.encode(prompt) for prompt in requests]
        readable = [ids for ids in encoded if not isinstance(ids, RowError)]
        rows = iter(list(self._loaded().next_token_logprobs(readable)) if readable else [])
        outcomes: list[Outcome] = []
        for prompt, ids in zip(requests, encoded, strict=True):
            if isinstance(ids, RowError):
                outcomes.append(ids)
            else:
                logprobs = next(rows)[list(self.tokenizer.control_ids(prompt))]
                outcomes.append(Scored(tuple(logprobs.tolist()), input_tokens=len(ids)))
        return outcomes

    def as_read(self, prompt: Prompt) -> str:
        return self.tokenizer.as_read(prompt)

    def close(self) -> None:
        self._engine = None


def open_backend(settings: JudgeSettings) -> EmbeddedBackend:
    return EmbeddedBackend(settings)


def even_batches(sizes: Sequence[int], most: int, workers: int) -> list[list[int]]:
    """Like sizes together, longest first, in equal loads that keep every worker busy to the end."""
    total = sum(sizes) + 1
    count = workers * ceil(total / (most * workers))
    batches: dict[int, list[int]] = {}
    filled = 0
    for position in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        middle = filled + sizes[position] // 2
        batches.setdefault(middle * count // total, []).append(position)
        filled += sizes[position]
    return list(batches.values())


def _usable_cores() -> int:
    """A container may see all of its host's cores, and be throttled for using them."""
    from joblib import cpu_count

    cores: int = cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores
