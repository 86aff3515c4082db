"""A judge as deployed: a config's questions, wording, calibrators and thresholds on a backend."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Self

from typevet.backends.fingerprints import SAME_MODEL
from typevet.backends.ports import Backend, ScoringBackend
from typevet.backends.registry import open_backend
from typevet.config.model import Tuning, wording_digest
from typevet.config.reading import ConfigLike, load_config, resolve_settings
from typevet.datasets.states import as_in_a_row
from typevet.digests import digest_json
from typevet.errors import InputError
from typevet.prompts.prompt import Case
from typevet.questions.answers import DEFAULT_THRESHOLD, Answer
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question
from typevet.runtime.cache import AnswerCache
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse, checked_state, parse_questions
from typevet.runtime.runner import Progress
from typevet.runtime.scoring import ScoringJudgmentAdapter


class Judge:
    """Opens the backend that `settings`, `TYPEVET_*` variables or the config name.

    `settings` are the fields of `JudgeSettings`. A `port` is used in the backend's place, and
    stays the caller's to close.
    """

    def __init__(
        self,
        config: ConfigLike | None = None,
        *,
        port: JudgmentPort | Backend[Any] | None = None,
        **settings: Any,
    ) -> None:
        self.config = load_config(config)
        self.settings = resolve_settings(self.config, settings)
        with ExitStack() as opened:
            if port is None:
                port = open_backend(self.settings)
                opened.callback(port.close)
            self.port = port if isinstance(port, JudgmentPort) else self._over(port, opened)
            self.identity = self.port.identity
            self.digest = digest_json(self.identity)
            self.format_name: str = self.identity["format"]
            names = [*self.config.questions, "noul", "choice", "score"]
            self.text_parts = {
                name: self.config.parts_for(name, self.format_name) for name in names
            }
            self._opened = opened.pop_all()

    def _over(self, backend: Backend[Any], opened: ExitStack) -> JudgmentPort:
        cache = AnswerCache() if self.settings.cache else None
        if cache:
            opened.callback(cache.close)
        if not isinstance(backend, ScoringBackend):
            from typevet.runtime.systemone import SystemOneJudgment

            return SystemOneJudgment(backend, self.settings, cache)
        return ScoringJudgmentAdapter(
            backend,
            pinned_model=backend.model,
            format=self.settings.format,
            orders=self.settings.orders,
            answer_cache=cache,
        )

    def judge(self, state: Content, *, media: Sequence[ImageInput] = ()) -> JudgmentResponse:
        """Answer the config's questions about one state, or raise `RowError`."""
        return self.judge_many([self._live_case(state, media)])[0].raise_for_errors()

    async def ajudge(self, state: Content, *, media: Sequence[ImageInput] = ()) -> JudgmentResponse:
        return await self.port.off_loop(lambda _: self.judge(state, media=media))

    async def ajudge_many(
        self, states: Sequence[Content | Case], progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        return await self.port.off_loop(partial(self.judge_many, states), progress)

    def judge_many(
        self, states: Sequence[Content | Case], progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        """With calibrators and thresholds applied; `port.judge_many` gives raw answers."""
        if isinstance(states, str | Mapping):  # else each letter or key would be judged
            raise InputError("judge_many takes a list of states. For one state, use judge.")
        self.check_fit()
        cases = [s if isinstance(s, Case) else self._live_case(s) for s in states]
        responses = self.port.judge_many(cases, progress=progress)
        for case, response in zip(cases, responses, strict=True):
            if case.questions is self.config.questions:
                for name, answer in response.answers.items():
                    response.answers[name] = deployed(answer, self.config.tuning(name))
        return responses

    def case(
        self,
        state: Content,
        media: Sequence[ImageInput] = (),
        questions: Mapping[str, Question] | None = None,
    ) -> Case:
        """`state` with the config's questions, or with a row's own."""
        asked = questions or self.config.questions or parse_questions({})
        return Case(state, asked, tuple(media), self.text_parts)

    def _live_case(self, state: Content, media: Sequence[ImageInput] = ()) -> Case:
        return self.case(as_in_a_row(checked_state(state)), media)

    def with_config(self, config: ConfigLike) -> "Judge":
        """Other questions for this open judge, which stays the one to close."""
        other = Judge(config, port=self.port)
        other.settings = self.settings
        return other

    def wording_digest(self, name: str) -> str:
        return wording_digest(name, self.config.questions, self.text_parts[name])

    def check_fit(self) -> None:
        for name in self.config.tunings:
            self.require_fit(name)

    def require_fit(self, name: str) -> None:
        """Refuse numbers that were fitted to another judge or wording."""
        tuning = self.config.tuning(name)
        if (fitted := tuning.fitted) is None or not tuning.adjusts_answers:
            return
        moved = []
        if fitted.judge != self.digest:
            moved.append("judge")
        elif not SAME_MODEL.covers_written(fitted.fingerprint, self.port.fingerprint):
            moved.append("judge (other weights under the same name)")
        if fitted.wording != self.wording_digest(name):
            moved.append("wording")
        if moved:
            path = self.config.path or "CONFIG"
            raise InputError(
                f"The calibration of {name!r} was fitted for another {' and '.join(moved)}. Refit "
                f"it with `typevet calibrate -c {path} --write {path}`, or remove it from the "
                "config."
            )

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def deployed(answer: Answer, tuning: Tuning) -> Answer:
    if not tuning.adjusts_answers:
        return answer
    distribution = answer.distribution
    if tuning.calibrator:
        import numpy as np

        distribution = tuple(tuning.calibrator.apply(np.array([distribution]))[0].tolist())
    return replace(
        answer,
        distribution=distribution,
        threshold=DEFAULT_THRESHOLD if tuning.threshold is None else tuning.threshold,
        abstain_below=tuning.abstain_below,
    )
