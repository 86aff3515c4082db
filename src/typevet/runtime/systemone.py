"""A judgment port over a System One server, which writes its own prompts."""

from collections.abc import Sequence
from itertools import islice

from typevet.backends.ports import Backend, Outcome
from typevet.backends.servers.systemone import SystemOneRequest
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError, JudgmentValidationError, RowError
from typevet.prompts.prompt import Case
from typevet.questions.answers import ANSWER_TYPES
from typevet.runtime.cache import AnswerCache
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse, checked_model
from typevet.runtime.runner import Progress, Runner

FORMAT = "systemone"

_OWN_PROMPTS = "A System One server writes its own prompts"


class SystemOneJudgment(JudgmentPort):
    """One call for each case, with all of its questions."""

    def __init__(
        self,
        backend: Backend[SystemOneRequest],
        settings: JudgeSettings,
        cache: AnswerCache | None = None,
    ) -> None:
        if settings.format not in (None, FORMAT) or settings.orders > 1:
            raise InputError(f"{_OWN_PROMPTS}, so it takes no --format and no --orders.")
        self.backend = backend
        self.identity = backend.identity | {"format": FORMAT}
        self.concurrency = backend.concurrency
        self._runner = Runner(backend, lambda request, scored: None, cache)
        self.usage = self._runner.usage

    @property
    def fingerprint(self) -> str:
        return self.backend.fingerprint

    def judge_many(
        self, cases: Sequence[Case], model: str | None = None, progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        model = checked_model(model, self.backend.model) or self.backend.model
        for parts in {id(case.text_parts): case.text_parts for case in cases}.values():
            for part in (part for templates in parts.values() for part in templates.chosen()):
                raise JudgmentValidationError(f"{_OWN_PROMPTS}, so it takes no {part}.")
        requests = list(map(SystemOneRequest, cases))
        if any(request.images for request in requests) and not self.backend.sees_images:
            raise JudgmentValidationError(
                f"{self.backend.model} reads text only, and a row has images. Use a vision model."
            )
        outcomes = self._runner.run(requests, model, progress)
        return [_response(model, *pair) for pair in zip(cases, outcomes, strict=True)]


def _response(model: str, case: Case, outcome: Outcome) -> JudgmentResponse:
    if isinstance(outcome, RowError):
        return JudgmentResponse(model, {}, dict.fromkeys(case.questions, outcome))
    shares = iter(outcome.logprobs)
    answers = {
        name: ANSWER_TYPES[question.type](question, tuple(islice(shares, len(question.labels))))
        for name, question in case.questions.items()
    }
    return JudgmentResponse(model, answers, input_tokens=outcome.input_tokens)
