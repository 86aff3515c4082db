"""A causal chat model as a scoring backend. Torch is imported only when a prompt is not cached."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from os.path import commonprefix
from typing import TYPE_CHECKING

import orjson

from typevet.backends.causal.local_model import LocalModel
from typevet.backends.ports import Outcome, Scored, ScoringBackend
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError, RowError
from typevet.prompts.prompt import Prompt

if TYPE_CHECKING:
    from typevet.backends.causal.engine import Engine

_DEFAULT_PREFIX_MB = 2048
_CHARACTERS_PER_TOKEN = 4
_MOST_IMAGE_PROMPTS = 4  # each holds its own pixels, often tens of megabytes


class CausalBackend(ScoringBackend):
    batch_size = 64

    def __init__(self, settings: JudgeSettings) -> None:
        if not settings.model:
            raise InputError(
                "The transformers backend needs --model: a hub name such as Qwen/Qwen3.5-4B, "
                "or a folder."
            )
        if settings.precision == "int8":
            raise InputError("The transformers backend runs in float32, bfloat16 or float16.")
        self._store_bytes = _prefix_megabytes() * 2**20
        self._local = LocalModel(
            settings.model, settings.revision, settings.precision, settings.device
        )
        self._backwards = True
        self.model = self._local.checkpoint.name
        self.identity = {
            "backend": "transformers",
            **self._local.checkpoint.identity,
            "precision": settings.precision,
        }

    @cached_property
    def sees_images(self) -> bool:  # type: ignore[override]
        config = self._local.checkpoint.fetch(["config.json"]) / "config.json"
        try:
            return bool(orjson.loads(config.read_bytes()).get("vision_config") is not None)
        except (OSError, ValueError):
            raise InputError(f"The model {self.model} has no readable config.json.") from None

    @cached_property
    def _engine(self) -> "Engine":
        network = self._local.network
        from typevet.backends.causal.engine import Engine

        return Engine(network, self._store_bytes)

    @property
    def computed_tokens(self) -> int:
        """How many tokens have gone through the model. Sharing keeps it below `input_tokens`."""
        return self._local.network.computed_tokens

    @property
    def stored_bytes(self) -> int:
        """What is being kept of earlier prompts."""
        return self._engine.stored_bytes

    def prepare(self, requests: Sequence[Prompt]) -> None:
        with self._local.lock:
            kinds = {(p.controls, p.answer_prefix, p.token_ids): p for p in requests}
            for prompt in kinds.values():
                self._local.encoder.check_controls(prompt)
            _ = self._engine

    def batches(self, requests: Sequence[Prompt]) -> Iterator[list[int]]:
        """In text order, about one forward pass of unshared text at a time."""
        budget = self._local.network.pass_tokens * _CHARACTERS_PER_TOKEN
        keys = [([image.sha256 for image in prompt.media], prompt.text) for prompt in requests]
        # Every other lot runs backwards, and so starts on the prefixes that are still stored.
        self._backwards = not self._backwards
        batch: list[int] = []
        filled, previous = 0, ""
        for position in sorted(range(len(keys)), key=keys.__getitem__, reverse=self._backwards):
            images, text = keys[position]
            shared = len(commonprefix([previous, text]))  # noqa: RUF071 (not paths)
            continues_a_row = 2 * shared > len(text)
            if batch and (
                filled >= budget * (2 if continues_a_row else 1)
                or len(batch) >= (_MOST_IMAGE_PROMPTS if images else self.batch_size)
                or images != keys[batch[-1]][0]
            ):
                yield batch
                batch, filled = [], 0
            batch.append(position)
            filled, previous = filled + len(text) - shared, text
        if batch:
            yield batch

    def score(self, requests: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        with self._local.lock:
            encoded = [self._local.encoder.encode(prompt) for prompt in requests]
            readable = [tokens for tokens in encoded if not isinstance(tokens, RowError)]
            rows = iter(self._engine.next_token_logprobs(readable))
        return [
            tokens
            if isinstance(tokens, RowError)
            else Scored(
                tuple(next(rows)[list(tokens.controls)].tolist()), input_tokens=len(tokens.ids)
            )
            for tokens in encoded
        ]

    def as_read(self, prompt: Prompt) -> str:
        with self._local.lock:
            return self._local.encoder.as_read(prompt)

    def close(self) -> None:
        vars(self).pop("_engine", None)
        self._local.close()


def _prefix_megabytes() -> int:
    chosen = os.environ.get("TYPEVET_PREFIX_MB", "").strip() or str(_DEFAULT_PREFIX_MB)
    if not chosen.isdecimal():
        raise InputError("TYPEVET_PREFIX_MB is a whole number of megabytes, such as 4096.")
    return int(chosen)


def open_backend(settings: JudgeSettings) -> CausalBackend:
    return CausalBackend(settings)
