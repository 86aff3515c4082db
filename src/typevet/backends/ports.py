"""What a backend is, and the one call that a user's own scorer must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Protocol

from typevet.errors import JudgmentValidationError, RowError
from typevet.prompts.prompt import Prompt


@dataclass(slots=True)
class Scored:
    logprobs: tuple[float, ...]
    """One for each control, out of the whole vocabulary: what is missing is off-option mass."""
    bounded: tuple[int, ...] = ()
    """Positions that the server did not report, whose value is an upper bound."""
    input_tokens: int = 0


type Outcome = Scored | RowError


class CandidateScoringPort(Protocol):
    def score(self, prompts: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        """One outcome for each prompt, in order.

        Raise `TransientError` to have the batch retried, or `BackendError` to stop the run.
        """
        ...


class Backend[Request](ABC):
    """A port with what the runner needs to cache and schedule it.

    Opening one must be cheap, since a fully cached run never calls `prepare`. `score` is
    called from up to `concurrency` threads at once, and neither retries nor caches.
    """

    model: str
    identity: dict[str, Any]
    """`backend`, `model` and all else that changes a probability. No secret, host or path."""
    cache_salt = ""
    """Added to cache keys when `identity` cannot tell two such judges apart."""
    fingerprint = ""
    """How the weights behave, where `identity` cannot vouch for them: see `fingerprints`."""
    default_format = "controls-v1"
    sees_images = False
    batch_size = 1
    concurrency = 1

    def prepare(self, requests: Sequence[Request]) -> None:  # noqa: B027
        """Load, probe and check controls. Called before each lot of uncached requests."""

    def batches(self, requests: Sequence[Request]) -> Iterable[Sequence[int]]:
        """Positions in `requests`, grouped into calls, in the order to make them."""
        return batched(range(len(requests)), self.batch_size)

    @abstractmethod
    def score(self, requests: Sequence[Request], model: str, /) -> Sequence[Outcome]: ...

    def close(self) -> None:  # noqa: B027
        """Release what the backend opened itself."""


class ScoringBackend(Backend[Prompt]):
    def batches(self, requests: Sequence[Prompt]) -> Iterable[Sequence[int]]:
        """In text order, which puts shared prefixes next to each other."""
        order = sorted(range(len(requests)), key=lambda position: requests[position].text)
        return batched(order, self.batch_size)

    def as_read(self, prompt: Prompt) -> str:
        """The prompt as the model reads it, for `typevet prompt`."""
        return prompt.text


def control_token_ids(
    controls: Sequence[str], tokenize: Callable[[str], Sequence[int]], boundary: str = ""
) -> tuple[int, ...]:
    """Each control's token, which must be the one token that it adds after `boundary`."""
    before = list(tokenize(boundary)) if boundary else []
    ids: list[int] = []
    for control in controls:
        tokens = list(tokenize(boundary + control))
        if len(tokens) != len(before) + 1 or tokens[:-1] != before or tokens[-1] in ids:
            raise JudgmentValidationError(
                f"The control {control!r} is not one distinct token at this model's answer "
                "boundary. Try another --format, such as letters-v1."
            )
        ids.append(tokens[-1])
    return tuple(ids)
