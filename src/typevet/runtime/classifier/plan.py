"""From a request to prompt text that no model or engine has shaped yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from string import ascii_uppercase
from typing import Any

from typevet.errors import InputError, JudgmentValidationError
from typevet.prompts.classifier import (
    CLASSIFIER_V1,
    LETTERS,
    SUFFIX_INSTRUCTION,
    SYSTEM_PROMPT_PREFIX,
    ClassifierLayout,
    briefing,
)
from typevet.prompts.text_parts import TextParts
from typevet.questions.types import Noul
from typevet.runtime.classifier.request import ClassifierRequest, parse_request

DEFAULT_TEMPLATE_VERSION = "v1"


@dataclass(frozen=True)
class Branch:
    """One question, and so one sequence to score."""

    branch_id: str
    question_id: str
    answer_labels: Mapping[str, str]
    """What each output label stands for: an option, a zero-based level or a rating."""
    layout: ClassifierLayout = field(repr=False)

    @property
    def instruction(self) -> str:
        return self.layout.instruction

    @property
    def answer_prefix(self) -> str:
        return self.layout.answer_prefix

    @property
    def output_labels(self) -> tuple[str, ...]:
        return self.layout.controls


@dataclass(frozen=True)
class PromptPlan:
    request: ClassifierRequest
    version: str
    system_prompt_prefix: str
    """The same for every request, so an engine can cache it."""
    prefix_instruction: str
    suffix_instruction: str
    questions: tuple[Branch, ...]


def prepare_prompt(
    request: ClassifierRequest | Mapping[str, Any],
    version: str = DEFAULT_TEMPLATE_VERSION,
    *,
    is_one_token: Callable[[str], bool] | None = None,
) -> PromptPlan:
    """A Choice of over 50 options is labelled with the capital pairs that pass `is_one_token`."""
    if version != DEFAULT_TEMPLATE_VERSION:
        raise InputError(f"Unknown template version {version!r}. Use {DEFAULT_TEMPLATE_VERSION}.")
    # A copy, since the caller may reuse its request before the logits are back.
    request = parse_request(request).model_copy(deep=True)
    branches = []
    for position, (name, question) in enumerate(request.questions.items()):
        shown = CLASSIFIER_V1.natural_order(question)
        letters = _letters(name, len(shown), is_one_token)
        layout = CLASSIFIER_V1.layout(name, request.questions, TextParts(), shown, letters)
        values = layout.controls if isinstance(question, Noul) else question.labels
        answer_labels = dict(zip(layout.controls, values, strict=True))
        branches.append(Branch(str(position), name, answer_labels, layout))
    return PromptPlan(
        request=request,
        version=version,
        system_prompt_prefix=SYSTEM_PROMPT_PREFIX,
        prefix_instruction=briefing(request.questions),
        suffix_instruction=SUFFIX_INSTRUCTION,
        questions=tuple(branches),
    )


def _letters(name: str, count: int, is_one_token: Callable[[str], bool] | None) -> Sequence[str]:
    if count <= len(LETTERS):
        return LETTERS
    pairs = map("".join, product(ascii_uppercase, repeat=2))
    usable = list(islice(filter(is_one_token, pairs), count))
    if len(usable) < count:
        raise JudgmentValidationError(
            f"{name}: {count} options, but only {len(usable)} capital pairs are one token."
        )
    return usable
