"""The judge: validate, render, cache, score, answer."""

from typevet.backends.ports import CandidateScoringPort, Scored
from typevet.prompts.framing import ModelFramingPort, ServedTemplateClass, compose_scoring_prefix
from typevet.runtime.judge import Judge
from typevet.runtime.judgment import JudgmentPort, JudgmentResponse
from typevet.runtime.scoring import ScoringJudgmentAdapter

__all__ = [
    "CandidateScoringPort",
    "Judge",
    "JudgmentPort",
    "JudgmentResponse",
    "ModelFramingPort",
    "Scored",
    "ScoringJudgmentAdapter",
    "ServedTemplateClass",
    "compose_scoring_prefix",
]
