"""The `recorded` backend: rows bring probabilities from another system."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from typevet.backends.registry import RECORDED
from typevet.config.model import Config
from typevet.config.reading import ConfigLike, load_config, resolve_settings
from typevet.datasets.rows import CheckedRow
from typevet.errors import InputError
from typevet.prompts.prompt import Case
from typevet.questions.answers import ANSWER_TYPES
from typevet.runtime.judge import Judge
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse
from typevet.runtime.runner import Progress, Usage


class RecordedPort(JudgmentPort):
    """Only an identity, which binds calibrators as any judge's does. `model` names the system."""

    def __init__(self, model: str | None) -> None:
        self.identity = {"backend": RECORDED, "model": model or RECORDED, "format": RECORDED}
        self.usage = Usage()

    def judge_many(
        self, cases: Sequence[Case], model: str | None = None, progress: Progress | None = None
    ) -> list[JudgmentResponse]:
        raise InputError("The recorded backend has no model to ask. Choose another --backend.")


def is_recorded(config: Config, settings: Mapping[str, Any], judge: Judge | None = None) -> bool:
    if judge is not None:
        return isinstance(judge.port, RecordedPort)
    return resolve_settings(config, settings).backend == RECORDED


def open_judge(config: ConfigLike | None = None, **settings: Any) -> Judge:
    """A `Judge` for `judge_rows` on any backend, `recorded` included."""
    config = load_config(config)
    if not is_recorded(config, settings):
        return Judge(config, **settings)
    # No prompt is rendered, so templates play no part.
    tunings = {
        name: tuning.model_copy(update={"text_parts": None})
        for name, tuning in config.tunings.items()
    }
    config = replace(config, text_parts=None, tunings=tunings)
    return Judge(config, port=RecordedPort(resolve_settings(config, settings).model), **settings)


def recorded_response(row: CheckedRow) -> JudgmentResponse:
    assert row.recorded is not None
    answers = {
        name: ANSWER_TYPES[question.type](question, row.recorded[name])
        for name, question in row.questions.items()
    }
    return JudgmentResponse(RECORDED, answers)
