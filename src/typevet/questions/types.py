"""Noul, Choice and Score. Each is a list of labels with optional descriptions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from typevet.errors import JudgmentValidationError, suggestion

MAX_OPTIONS = 255
MAX_LEVELS = 50

type Content = str | dict[str, Any] | list[Any]
"""Text, or a JSON object or list: what a state, an instruction or a description may be."""

_OUTCOMES = {
    "true": "true",
    "yes": "true",
    "1": "true",
    "false": "false",
    "no": "false",
    "0": "false",
}


def _described(description: Any) -> Any:
    return None if isinstance(description, str) and not description.strip() else description


class _Question(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    instructions: Content | None = None


class Noul(_Question):
    """A yes-or-no question. `criteria` may describe `true`, `false` or both."""

    type: Literal["noul"] = "noul"
    criteria: dict[str, Content] = Field(default_factory=dict)

    @field_validator("criteria", mode="before")
    @classmethod
    def _name_outcomes(cls, criteria: Any) -> Any:
        if not isinstance(criteria, Mapping):
            return {} if criteria is None else criteria
        named: dict[str, Any] = {}
        for key, description in criteria.items():
            outcome = _OUTCOMES.get(str(key).strip().lower())
            if outcome is None:
                raise ValueError(f"a Noul's criteria are 'true' and 'false', not {key!r}")
            if outcome in named:
                raise ValueError(f"the {outcome!r} outcome is described twice")
            named[outcome] = _described(description)
        return {outcome: text for outcome, text in named.items() if text is not None}

    @property
    def labels(self) -> tuple[str, ...]:
        return ("false", "true")

    @property
    def descriptions(self) -> tuple[Content | None, ...]:
        return (self.criteria.get("false"), self.criteria.get("true"))


class Choice(_Question):
    """One label out of several. `criteria` maps each label to a description, or to None."""

    type: Literal["choice"] = "choice"
    criteria: dict[str, Content | None] = Field(min_length=2, max_length=MAX_OPTIONS)

    @field_validator("criteria", mode="before")
    @classmethod
    def _describe_labels(cls, criteria: Any) -> Any:
        if isinstance(criteria, list | tuple) and all(isinstance(label, str) for label in criteria):
            if len(set(criteria)) < len(criteria):
                raise ValueError("a label is listed twice")
            criteria = dict.fromkeys(criteria)
        if not isinstance(criteria, Mapping):
            return criteria
        if any(not str(label).strip() for label in criteria):
            raise ValueError("a label is empty")
        return {label: _described(description) for label, description in criteria.items()}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.criteria)

    @property
    def descriptions(self) -> tuple[Content | None, ...]:
        return tuple(self.criteria.values())


class Score(_Question):
    """Ordered levels, lowest first.

    `names` holds what the levels were first called, once `criteria` has been reworded.
    """

    type: Literal["score"] = "score"
    criteria: list[Content] = Field(min_length=2, max_length=MAX_LEVELS)
    names: list[str] | None = None

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if any(_described(level) is None for level in self.criteria):
            raise ValueError("a level is empty")
        if self.names is not None and len(self.names) != len(self.criteria):
            raise ValueError(f"{len(self.names)} names for {len(self.criteria)} levels")
        return self

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(str(level) for level in range(len(self.criteria)))

    @property
    def descriptions(self) -> tuple[Content | None, ...]:
        return tuple(self.criteria)


type Question = Annotated[Noul | Choice | Score, Field(discriminator="type")]
type QuestionLike = Question | Mapping[str, Any]

QUESTION_TYPES: dict[str, type[Noul | Choice | Score]] = {
    "noul": Noul,
    "choice": Choice,
    "score": Score,
}


def parse_question(question: QuestionLike, name: str = "question") -> Question:
    """A typed question from a plain dict. Errors name the field and never quote its text."""
    if isinstance(question, Noul | Choice | Score):
        return question
    if not isinstance(question, Mapping):
        raise JudgmentValidationError(f"{name}: a question is a Noul, Choice, Score or dict.")
    kind = str(question.get("type", "")).strip().lower()
    if kind not in QUESTION_TYPES:
        problem = f"unknown type {kind!r}" if kind else "no type"
        raise JudgmentValidationError(f"{name}: {problem}. {suggestion(kind, QUESTION_TYPES)}")
    model = QUESTION_TYPES[kind]
    try:
        return model.model_validate({**question, "type": kind})
    except ValidationError as error:
        raise JudgmentValidationError(f"{name}: {explain(error, model)}") from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """One sentence for each field of `model` that failed validation."""
    sentences: dict[str, str] = {}
    for problem in error.errors(include_input=False, include_url=False):
        field = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            sentence = f"unknown key {field!r}. {suggestion(field, model.model_fields)}"
        else:
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            sentence = f"{field}: {reason}." if field else f"{reason}."
        sentences.setdefault(field, sentence)
    return " ".join(sentences.values())
