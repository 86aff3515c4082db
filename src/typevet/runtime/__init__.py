"""The judge: validate, render, cache, score, answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from typevet.backends.ports import CandidateScoringPort, Scored
from typevet.prompts.framing import ModelFramingPort, ServedTemplateClass, compose_scoring_prefix
from typevet.prompts.prompt import Case, Prompt
from typevet.runtime.categorical import (
    CandidateTokenSpec,
    CategoricalExecutionResult,
    ScoringValidationError,
    decide_categorical,
)
from typevet.runtime.decisions import Decision, DecisionExecutionError, SchemaError
from typevet.runtime.judge import Judge
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse
from typevet.runtime.scoring import ScoringJudgmentAdapter, judge_with_scoring

if TYPE_CHECKING:
    from typevet.runtime.sessions import (
        DEFAULT_N_VOCAB,
        GemmaNativeVisionSession,
        GemmaVisionSettings,
        MediaCapability,
        VllmJudgmentSession,
        open_gemma_native_vision_judgment,
        open_vllm_judgment,
        probe_gemma_native_vision_support,
        vllm_tokenize,
    )

__all__ = [
    "DEFAULT_N_VOCAB",
    "CandidateScoringPort",
    "CandidateTokenSpec",
    "Case",
    "CategoricalExecutionResult",
    "Decision",
    "DecisionExecutionError",
    "GemmaNativeVisionSession",
    "GemmaVisionSettings",
    "Judge",
    "JudgmentPort",
    "JudgmentResponse",
    "MediaCapability",
    "ModelFramingPort",
    "Prompt",
    "SchemaError",
    "Scored",
    "ScoringJudgmentAdapter",
    "ScoringValidationError",
    "ServedTemplateClass",
    "VllmJudgmentSession",
    "compose_scoring_prefix",
    "decide_categorical",
    "judge_with_scoring",
    "open_gemma_native_vision_judgment",
    "open_vllm_judgment",
    "probe_gemma_native_vision_support",
    "vllm_tokenize",
]


def __getattr__(name: str) -> Any:
    """The sessions load on first use, since they bring httpx."""
    if name not in __all__:
        raise AttributeError(f"module 'typevet.runtime' has no attribute {name!r}")
    return getattr(import_module("typevet.runtime.sessions"), name)
