"""A judgment port over any scoring port: validate, render, score, answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from math import isfinite
from typing import Any

from typevet.backends.ports import CandidateScoringPort, Outcome, ScoringBackend, control_token_ids
from typevet.errors import InputError, JudgmentValidationError, RowError
from typevet.prompts.formats import Layout, get_format
from typevet.prompts.framing import ModelFramingPort, ServedTemplateClass, frame_as, frame_with
from typevet.prompts.prompt import Case, Prompt
from typevet.prompts.text_parts import TextParts
from typevet.questions.answers import ANSWER_TYPES, Answer
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question, QuestionLike, Score
from typevet.runtime.cache import AnswerCache
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse, checked_model
from typevet.runtime.readout import Reader, Reading, Steps, option_orders, together, vet_scores
from typevet.runtime.runner import Progress, Runner

type Tokenize = Callable[[str], Sequence[int]]

_SHARE_OF_THE_HEATS = 0.7


class _CallersPort(ScoringBackend):
    """A bare scoring port, called from one thread at a time and never closed."""

    batch_size = 32

    def __init__(self, port: CandidateScoringPort, model: str | None) -> None:
        self._port = port
        self.model = model or "default"
        self.identity = {"backend": type(port).__qualname__, "model": self.model}

    def score(self, requests: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        return self._port.score(requests, model)


def as_backend(port: CandidateScoringPort, model: str | None) -> ScoringBackend:
    return port if isinstance(port, ScoringBackend) else _CallersPort(port, model)


def checked_temperature(value: float, error: type[InputError] = JudgmentValidationError) -> float:
    if not (isinstance(value, int | float) and isfinite(value) and value > 0):
        raise error("temperature must be a number above zero.")
    return value


class ScoringJudgmentAdapter(JudgmentPort):
    """With no `served_template` or `framing`: ChatML, or on a backend the model's own template."""

    def __init__(
        self,
        scoring_port: CandidateScoringPort,
        *,
        tokenize_content: Tokenize | None = None,
        temperature: float = 1.0,
        served_template: ServedTemplateClass | None = None,
        pinned_model: str | None = None,
        framing: ModelFramingPort | None = None,
        text_parts: TextParts | None = None,
        format: str | None = None,
        orders: int = 1,
        answer_cache: AnswerCache | None = None,
    ) -> None:
        if framing is not None and served_template is not None:
            raise JudgmentValidationError("Give a framing or a served_template, not both.")
        if orders < 1:
            raise JudgmentValidationError("orders must be at least 1.")
        if isinstance(served_template, str) and served_template not in ServedTemplateClass:
            raise JudgmentValidationError(f"Unknown served_template {served_template!r}.")
        self.backend = as_backend(scoring_port, pinned_model)
        if isinstance(self.backend, _CallersPort) and framing is None:
            served_template = served_template or ServedTemplateClass.CHATML
        self.text_parts = text_parts or TextParts()
        self.format = get_format(format or self.text_parts.format or self.backend.default_format)
        self._temperature = checked_temperature(temperature)
        self._served_template = ServedTemplateClass(served_template) if served_template else None
        self._pinned_model = pinned_model
        self._framing = framing
        self._orders = orders
        self._token_ids = None
        if tokenize_content:
            self._token_ids = cache(partial(control_token_ids, tokenize=cache(tokenize_content)))
        self._runner = Runner(self.backend, vet_scores, answer_cache)
        self.usage = self._runner.usage
        self.concurrency = self.backend.concurrency
        readout: dict[str, Any] = {
            "orders": orders if orders > 1 else None,
            "temperature": temperature if temperature != 1 else None,
            "framing": type(framing).__qualname__ if framing else served_template,
        }
        self.identity = self.backend.identity | {"format": self.format.name}
        self.identity |= {key: value for key, value in readout.items() if value is not None}

    @property
    def fingerprint(self) -> str:
        return self.backend.fingerprint

    def judge_many(
        self, cases: Sequence[Case], model: str | None = None, progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        model = checked_model(model, self._pinned_model) or self.backend.model
        readings = iter(self._read(cases, model, progress or (lambda done: None)))
        parts = self.text_parts.receipt()
        responses = []
        for case in cases:
            response = JudgmentResponse(model, {}, {}, parts)
            for (name, question), reading in zip(case.questions.items(), readings, strict=False):
                if isinstance(reading, RowError):
                    response.errors[name] = reading
                else:
                    response.answers[name] = _answer(question, reading)
                    response.input_tokens += reading.input_tokens
            responses.append(response)
        return responses

    def prompts(self, case: Case) -> dict[str, list[Prompt]]:
        """By question, the prompts that judging `case` starts with."""
        return dict(zip(case.questions, map(next, self._readouts([case])), strict=True))

    def _read(
        self, cases: Sequence[Case], model: str, progress: Progress
    ) -> list[Reading | RowError]:
        """One call to the runner for each round. Each stands for a part of the progress left."""
        asked = {id(case.questions): case.questions for case in cases}.values()
        widest = max((len(q.labels) for each in asked for q in each.values()), default=0)
        part = _SHARE_OF_THE_HEATS if widest > self.format.max_options else 1.0
        steps, left = together(list(self._readouts(cases))), float(len(cases))
        try:
            prompts = next(steps)
            while True:
                each = left * part / len(prompts)
                outcomes = self._runner.run(prompts, model, partial(_scaled, progress, each))
                left -= left * part
                prompts = steps.send(outcomes)
        except StopIteration as finished:
            readings: list[Reading | RowError] = finished.value
        if left:
            progress(left)
        return readings

    def _readouts(self, cases: Sequence[Case]) -> Iterator[Steps[Reading | RowError]]:
        fit = self.format.max_options
        # Most batches share one mapping of questions, so each is laid out once.
        plans: dict[tuple[int, int, str], _Plan] = {}
        for case in cases:
            if case.media or case.messages:
                self._check_images(case)
            for name in case.questions:
                parts = case.text_parts.get(name, self.text_parts)
                key = (id(case.questions), id(parts), name)
                if key not in plans:
                    plans[key] = self._plan(case, name, parts)
                lay_out, orders = plans[key]
                reader = Reader(
                    partial(self._render, lay_out, case), self._temperature, case.questions[name]
                )
                yield (
                    reader.in_orders(orders, fit) if orders[1:] else reader.in_order(orders[0], fit)
                )

    def _plan(self, case: Case, name: str, parts: TextParts) -> "_Plan":
        parts.require_format(self.format.name)
        for part in parts.chosen().keys() - self.format.default_parts.keys():
            raise JudgmentValidationError(f"The format {self.format.name} has no {part}.")
        question = case.questions[name]
        natural = self.format.natural_order(question)
        orders = option_orders(natural, self._orders, isinstance(question, Score))
        return cache(partial(self.format.layout, name, case.questions, parts)), orders

    def _render(
        self, lay_out: Callable[[tuple[int, ...]], Layout], case: Case, shown: tuple[int, ...]
    ) -> tuple[Layout, Prompt]:
        layout = lay_out(shown)
        prompt = layout.prompt(case)
        if self._framing is not None:
            prompt.prefix = frame_with(self._framing, prompt) + prompt.answer_prefix
        elif self._served_template is not None:
            prompt.prefix = frame_as(self._served_template, prompt.messages) + prompt.answer_prefix
        if self._token_ids is not None:
            prompt.token_ids = self._token_ids(prompt.controls)
        return layout, prompt

    def _check_images(self, case: Case) -> None:
        if not (case.media or Prompt(case.messages, ()).media):
            return
        if self._served_template is not None:
            able = self._served_template.sees_images
        else:
            able = self._framing is not None or self.backend.sees_images
        if not able:
            raise JudgmentValidationError(
                f"{self.backend.model} reads text only, and a row has images. Use a vision model, "
                "or for your own port a native Gemma served_template or a framing."
            )


def judge_with_scoring(
    state: Content,
    questions: Mapping[str, QuestionLike],
    model: str,
    *,
    scoring_port: CandidateScoringPort,
    media: Sequence[ImageInput] | None = None,
    **settings: Any,
) -> JudgmentResponse:
    """One judgment on a fresh `ScoringJudgmentAdapter`, which takes `settings`."""
    adapter = ScoringJudgmentAdapter(scoring_port, **settings)
    return adapter.judge(state, questions, model, media=media)


type _Plan = tuple[Callable[[tuple[int, ...]], Layout], list[tuple[int, ...]]]


def _scaled(progress: Progress, factor: float, done: float) -> None:
    progress(done * factor)


def _answer(question: Question, reading: Reading) -> Answer:
    labels = question.labels
    return ANSWER_TYPES[question.type](
        question,
        tuple([reading.shares[position] for position in range(len(labels))]),
        reading.off_option_mass,
        tuple([labels[position] for position in sorted(reading.bounded)]),
        reading.flipped,
    )
