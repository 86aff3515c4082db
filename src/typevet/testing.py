"""A judge with no model, for your own tests."""

from collections.abc import Callable, Sequence
from math import inf, log
from uuid import uuid4

from typevet.backends.ports import Outcome, Scored, ScoringBackend
from typevet.errors import RowError
from typevet.prompts.prompt import Prompt

type Reply = Sequence[float] | RowError


class FakeScoringPort(ScoringBackend):
    """Answers each prompt with a probability for each option, in the order shown.

    `reply` is those probabilities, a `RowError`, or a function from the prompt to either.
    Without it, all options are equally likely. `prompts` keeps what was asked.

        port = FakeScoringPort(lambda prompt: [0.1, 0.9] if "prize" in prompt.text else [0.8, 0.2])
        Judge(config, port=port, cache=False).judge("You won a prize")
    """

    batch_size = 16

    def __init__(
        self,
        reply: Reply | Callable[[Prompt], Reply] | None = None,
        *,
        model: str | None = None,
        sees_images: bool = False,
    ) -> None:
        """Fakes share cached answers only when they are given the same `model`."""
        self._reply = reply
        self.model = model or "fake"
        self.identity = {"backend": "fake", "model": self.model}
        self.cache_salt = "" if model else uuid4().hex
        self.sees_images = sees_images
        self.prompts: list[Prompt] = []

    def score(self, requests: Sequence[Prompt], model: str, /) -> list[Outcome]:
        self.prompts += requests
        return [self._outcome(prompt) for prompt in requests]

    def _outcome(self, prompt: Prompt) -> Outcome:
        reply = self._reply(prompt) if callable(self._reply) else self._reply
        if reply is None:
            reply = [1 / len(prompt.controls)] * len(prompt.controls)
        if isinstance(reply, RowError):
            return reply
        return Scored(tuple(log(share) if share else -inf for share in reply))
