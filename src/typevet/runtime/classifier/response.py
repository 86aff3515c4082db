"""From logits to the contract's answers, as plain JSON values."""

from collections.abc import Sequence
from math import log
from typing import Any

from typevet.errors import InputError
from typevet.prompts.classifier import RATINGS, expected_rating
from typevet.questions.answers import (
    ANSWER_TYPES,
    Answer,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    softmax,
)
from typevet.runtime.classifier.logits import Logits, TokenIds, label_logits
from typevet.runtime.classifier.plan import PromptPlan

type Json = dict[str, Any]


def answer_json(answer: Answer) -> Json:
    if isinstance(answer, NoulAnswer):
        return {"type": "noul", "noul": answer.noul}
    shared = {"confidence": answer.confidence, "probabilities": answer.probabilities}
    if isinstance(answer, ScoreAnswer):
        return {"type": "score", "score": answer.score, "legend": answer.legend, **shared}
    return {"type": "choice", "choice": answer.label, **shared}


def build_answers(
    plan: PromptPlan, logits: Logits, *, token_ids: TokenIds | None = None, advanced: bool = False
) -> dict[str, Json]:
    """By question id. Raw logits need both `advanced` and the request's `options.raw_logits`."""
    answers = {}
    for branch, values in zip(plan.questions, label_logits(plan, logits, token_ids), strict=True):
        question = plan.request.questions[branch.question_id]
        shares = softmax(values)
        answer = ANSWER_TYPES[question.type](question, branch.layout.distribution(shares))
        written = answer_json(answer)
        if advanced:
            written |= {"calibrated": False, **_diagnostics(answer, shares)}
        if advanced and plan.request.options.raw_logits:
            raw = dict(zip(branch.answer_labels.values(), values, strict=True))
            written.get("rating", written)["logits"] = raw
        answers[branch.question_id] = written
    return answers


def build_response(
    plan: PromptPlan,
    logits: Logits,
    *,
    input_tokens: int,
    output_tokens: int = 0,
    token_ids: TokenIds | None = None,
    advanced: bool = False,
) -> Json:
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    for name, count in usage.items():
        if type(count) is not int or count < 0:
            raise InputError(f"{name} must be an int of zero or more.")
    response: Json = {
        "model": plan.request.model,
        "answers": build_answers(plan, logits, token_ids=token_ids, advanced=advanced),
        "usage": usage,
    }
    if advanced:
        response["metadata"] = {"template_version": plan.version, "calibrated": False}
    return response


def _diagnostics(answer: Answer, shares: Sequence[float]) -> Json:
    if isinstance(answer, ChoiceAnswer):
        best, second = sorted(shares, reverse=True)[:2]
        return {
            "margin": best - second,
            "ties": [label for label, share in answer.probabilities.items() if share == best],
            "scoring": "direct_label_logits",
        }
    if isinstance(answer, ScoreAnswer):
        return {
            "variance": _variance(shares),
            "scoring": "direct_level_logits",
            "score_mapping": "label_to_zero_based_level",
        }
    rating = {
        "bins": list(map(int, RATINGS)),
        "probabilities": list(shares),
        "expected_score": expected_rating(shares),
        "variance": _variance(shares),
        "entropy": sum(-share * log(share) for share in shares if share),
    }
    return {"rating": rating}


def _variance(shares: Sequence[float]) -> float:
    """Of evenly spaced steps, wherever they start."""
    mean = sum(step * share for step, share in enumerate(shares))
    return sum(share * (step - mean) ** 2 for step, share in enumerate(shares))
