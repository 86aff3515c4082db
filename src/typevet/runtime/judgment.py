"""The judgment port: cases in, typed answers out."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from typevet.errors import BackendError, InputError, JudgmentValidationError, RowError
from typevet.prompts.prompt import Case
from typevet.prompts.text_parts import TextParts
from typevet.questions.answers import Answer
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question, QuestionLike, parse_question
from typevet.runtime.runner import Progress, Usage

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(slots=True)
class JudgmentResponse:
    model: str
    answers: dict[str, Answer]
    errors: dict[str, RowError] = field(default_factory=dict)
    """The questions that have no answer."""
    text_parts: Mapping[str, str] = field(default_factory=dict)
    input_tokens: int = 0
    """What the model read for these answers. Cached answers count as none."""

    def raise_for_errors(self) -> "JudgmentResponse":
        for error in self.errors.values():
            raise error
        return self


class JudgmentPort(ABC):
    """Implement `judge_many`; the one-row calls are a batch of one."""

    identity: dict[str, Any]
    """All that decides the probabilities, wording apart. It has `backend`, `model`, `format`."""
    usage: Usage
    text_parts = TextParts()
    concurrency = 1
    """How many calls are worth making at once."""

    @property
    def fingerprint(self) -> str:
        """Tells apart weights that share an `identity`. Empty where none can."""
        return ""

    @abstractmethod
    def judge_many(
        self, cases: Sequence[Case], model: str | None = None, progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        """Validate every case, then answer them. `progress` counts cases."""

    def judge(
        self,
        state: Content,
        questions: Mapping[str, QuestionLike],
        model: str | None = None,
        *,
        media: Sequence[ImageInput] | None = None,
    ) -> JudgmentResponse:
        """Answer every question about one state, or raise `RowError`."""
        case = Case(checked_state(state), parse_questions(questions), tuple(media or ()))
        return self.judge_many([case], model)[0].raise_for_errors()

    async def ajudge(
        self,
        state: Content,
        questions: Mapping[str, QuestionLike],
        model: str | None = None,
        *,
        media: Sequence[ImageInput] | None = None,
    ) -> JudgmentResponse:
        return await self.off_loop(lambda _: self.judge(state, questions, model, media=media))

    async def ajudge_many(
        self, cases: Sequence[Case], model: str | None = None, progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        return await self.off_loop(partial(self.judge_many, cases, model), progress)

    async def off_loop[Result](
        self, call: Callable[[Progress], Result], progress: Progress | None = None
    ) -> Result:
        """Await `call`, which stops at its next report of progress once the task is cancelled."""
        import asyncio

        cancelled = threading.Event()

        def report(done: float) -> None:
            if cancelled.is_set():
                raise BackendError("The run was cancelled.")
            if progress:
                progress(done)

        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, copy_context().run, call, report)
        finally:
            cancelled.set()

    @cached_property
    def _threads(self) -> "Executor":
        """A loop's own pool has a handful of threads, which would cap calls to a server."""
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(self.concurrency + 1, "typevet")


def checked_model(
    model: str | None, pinned: str | None, error: type[InputError] = JudgmentValidationError
) -> str | None:
    if model is None:
        return pinned
    if not isinstance(model, str) or not model.strip():
        raise error("The model id is empty.")
    if pinned not in (None, model):
        raise error(f"This judge is {pinned!r}, not {model!r}.")
    return model


def parse_questions(questions: Mapping[str, QuestionLike]) -> dict[str, Question]:
    if not isinstance(questions, Mapping) or not questions:
        raise JudgmentValidationError("Give at least one question, as a mapping by name.")
    if not all(isinstance(name, str) and name.strip() for name in questions):
        raise JudgmentValidationError("Every question needs a name.")
    return {name: parse_question(question, name) for name, question in questions.items()}


def checked_state(state: Content) -> Content:
    try:
        if not isinstance(state, str | dict | list):
            raise TypeError(f"not {type(state).__name__}")
        json.dumps(state, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        reason = "it is not valid Unicode" if isinstance(error, UnicodeError) else error
        raise JudgmentValidationError(
            f"A state is text, or an object or list of JSON values: {reason}."
        ) from None
    return state
