"""One decision, scored on tokens that the caller chose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from typevet.backends.ports import CandidateScoringPort
from typevet.errors import RowError
from typevet.prompts.controls import CONTROLS_V1
from typevet.prompts.framing import compose_scoring_prefix
from typevet.prompts.prompt import Message, Prompt
from typevet.prompts.text_parts import TextParts
from typevet.questions.answers import softmax
from typevet.questions.types import Choice
from typevet.runtime.decisions import Decision, DecisionExecutionError, compile_decision
from typevet.runtime.judgment import checked_model
from typevet.runtime.readout import vet_scores
from typevet.runtime.runner import Runner
from typevet.runtime.scoring import as_backend, checked_temperature


class ScoringValidationError(RowError):
    """The port's reply is no answer. `code` says why."""


@dataclass(frozen=True)
class CandidateTokenSpec:
    label: str
    token_ids: tuple[int, ...]
    """The one token that the model writes for this choice."""
    control: str | None = None
    """That token's text. Without it, the label, which a composed prompt asks the model for."""


@dataclass(frozen=True)
class CategoricalExecutionResult:
    decision: Decision
    value: Any
    """The likeliest choice. The first wins a tie."""
    probabilities: tuple[tuple[Any, float], ...]
    logprobs: tuple[float, ...]
    """Out of the whole vocabulary, before the temperature."""
    model: str
    input_tokens: int = 0


def decide_categorical(
    *,
    scoring_port: CandidateScoringPort,
    model: str,
    candidates: Sequence[CandidateTokenSpec],
    field: Decision | Mapping[str, Any],
    context: str = "",
    inject_prefix: bool = False,
    prefix: str | None = None,
    temperature: float = 1.0,
) -> CategoricalExecutionResult:
    """Score `prefix` exactly as given, or else a ChatML prompt of `context` and the choices."""
    decision = field if isinstance(field, Decision) else compile_decision(field)
    if decision.permutations != 1:
        raise DecisionExecutionError("permutations must be 1. A judge's `orders` averages orders.")
    checked_model(model or "", None, DecisionExecutionError)
    checked_temperature(temperature, DecisionExecutionError)
    controls, token_ids = _tokens(decision, candidates)
    if prefix is not None or inject_prefix:
        if not isinstance(prefix, str) or not prefix:
            raise DecisionExecutionError("Give the text to score as `prefix`.")
        text = prefix
    elif not isinstance(context, str):
        raise DecisionExecutionError("`context` must be text.")
    else:
        block = _field_block(decision, controls)
        text = f"{context}\n\n{block}"
        prefix = compose_scoring_prefix(context=context, field_block=block)
    prompt = Prompt((Message("user", (text,)),), controls, prefix=prefix, token_ids=token_ids)
    backend = as_backend(scoring_port, model)
    (scored,) = Runner(backend, vet_scores).run([prompt], model)
    if isinstance(scored, RowError):
        raise ScoringValidationError(scored.code, scored.message)
    shares = softmax(scored.logprobs, temperature)
    return CategoricalExecutionResult(
        decision,
        decision.choices[shares.index(max(shares))],
        tuple(zip(decision.choices, shares, strict=True)),
        scored.logprobs,
        model,
        scored.input_tokens,
    )


def _tokens(
    decision: Decision, candidates: Sequence[CandidateTokenSpec]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """A misaligned candidate would give one choice another's probability."""
    if len(candidates) != len(decision.choices):
        raise DecisionExecutionError(
            f"{len(candidates)} candidates for {len(decision.choices)} choices."
        )
    for candidate, choice, label in zip(candidates, decision.choices, decision.labels, strict=True):
        if candidate.label not in (label, str(choice)):
            raise DecisionExecutionError(
                f"The candidate {candidate.label!r} stands where the choice {label!r} does."
            )
        ids = candidate.token_ids
        if len(ids) != 1 or type(ids[0]) is not int or ids[0] < 0:
            raise DecisionExecutionError(f"The candidate {label!r} must be exactly one token id.")
    controls = tuple(candidate.control or candidate.label for candidate in candidates)
    token_ids = tuple(candidate.token_ids[0] for candidate in candidates)
    if min(len(set(controls)), len(set(token_ids))) < len(candidates):
        raise DecisionExecutionError("Two candidates share a token.")
    return controls, token_ids


def _field_block(decision: Decision, controls: tuple[str, ...]) -> str:
    question = Choice(instructions=decision.question, criteria=dict.fromkeys(decision.labels))
    layout = replace(CONTROLS_V1, controls=controls)
    return layout.field_block(decision.name, question, TextParts(), range(len(controls)))
