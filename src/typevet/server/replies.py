"""From the judge's answers and errors to what a client is told."""

import logging
from collections.abc import Callable

from typevet.errors import InputError, RowError, TypevetError
from typevet.prompts.prompt import Case
from typevet.questions.answers import Answer, NoulAnswer, ScoreAnswer
from typevet.receipts.sealing import input_digests
from typevet.runtime.classifier.response import Json, answer_json
from typevet.runtime.judge import Judge
from typevet.runtime.judgment import JudgmentResponse
from typevet.runtime.readout import TOO_LONG
from typevet.server.asgi import Refusal, invalid, model_failed
from typevet.server.batching import SERVER_ERROR
from typevet.workflows.provenance import question_entry

_log = logging.getLogger("typevet.server")

type Confidence = Callable[[Answer], float]


def top_probability(answer: Answer) -> float:
    return answer.confidence


def distance_from_uniform(answer: Answer) -> float:
    """TypeSafe's confidence: 0 when the answer is as spread out as a guess, 1 when certain."""
    count = len(answer.distribution)
    if not isinstance(answer, ScoreAnswer):
        return max(0.0, (answer.confidence * count - 1) / (count - 1))
    spread = sum(share * abs(at - answer.index) for at, share in enumerate(answer.distribution))
    uniform_spread = sum(abs(at - (count - 1) / 2) for at in range(count)) / count
    return max(0.0, 1 - spread / uniform_spread)


class Replies:
    def __init__(self, judge: Judge) -> None:
        self._config = judge.config
        self._wordings = {name: judge.wording_digest(name) for name in judge.config.questions}
        self._judge_digest = {"judge": judge.digest}
        entries = {name: question_entry(judge, name) for name in judge.config.questions}
        self._config_digests = input_digests({"questions": entries, "judge": judge.identity}, {})
        del self._config_digests["data"]

    def write(self, case: Case, response: JudgmentResponse, confidence: Confidence) -> Json:
        for name, error in response.errors.items():
            raise refusal_for(error, name)
        from_config = case.questions is self._config.questions
        answers = {}
        for name, answer in response.answers.items():
            written = answers[name] = answer_json(answer) | {"calibrated": False}
            if isinstance(answer, NoulAnswer):
                written |= {"threshold": answer.threshold, "value": answer.value}
            else:
                written["confidence"] = confidence(answer)
            if answer.off_option_mass is not None:
                written["off_option_mass"] = answer.off_option_mass
            if answer.bounded:
                written["bounded"] = answer.bounded
            if answer.abstain_below is not None:
                written["abstained"] = answer.abstained
            if from_config:
                written["calibrated"] = self._config.tuning(name).calibrator is not None
                written["wording"] = self._wordings[name]
        return {
            "model": response.model,
            "answers": answers,
            "usage": {"input_tokens": response.input_tokens, "output_tokens": 0},
            "digests": self._config_digests if from_config else self._judge_digest,
        }


def refusal_for(error: TypevetError, question: str = "") -> Refusal:
    if isinstance(error, InputError):
        return invalid(str(error))
    if isinstance(error, RowError) and error.code == TOO_LONG:
        return Refusal(400, "max_tokens_exceeded", f"{question}: {error}")
    if isinstance(error, RowError) and error.code != SERVER_ERROR:
        return Refusal(422, error.code, f"{question}: {error}")
    _log.error("%r", str(error))
    return model_failed()
