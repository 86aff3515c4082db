"""Typed views of one thing: a probability for each label of a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp

from typevet.questions.types import Content, Question

DEFAULT_THRESHOLD = 0.5


def softmax(logits: Sequence[float], temperature: float = 1.0) -> tuple[float, ...]:
    top = max(logits)
    weights = [exp((logit - top) / temperature) for logit in logits]
    total = sum(weights)
    return tuple([weight / total for weight in weights])


@dataclass(slots=True)
class Answer:
    question: Question
    distribution: tuple[float, ...]
    """In the order of `question.labels`."""
    off_option_mass: float | None = None
    """What the model gave to tokens that are no option; None where a backend cannot tell."""
    bounded: tuple[str, ...] = ()
    """Labels that the server did not report, whose probability is an upper bound."""
    flipped: bool | None = None
    """Whether option orders disagreed on the label; None when one order was read."""
    threshold: float = DEFAULT_THRESHOLD
    abstain_below: float | None = None

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.question.labels, self.distribution, strict=True))

    @property
    def index(self) -> int:
        """Position of the chosen label. The first wins a tie."""
        return self.distribution.index(max(self.distribution))

    @property
    def label(self) -> str:
        return self.question.labels[self.index]

    @property
    def confidence(self) -> float:
        """Probability of the chosen label."""
        return self.distribution[self.index]

    @property
    def abstained(self) -> bool:
        return self.abstain_below is not None and self.confidence < self.abstain_below


class NoulAnswer(Answer):
    __slots__ = ()

    @property
    def noul(self) -> float:
        """P(true)."""
        return self.distribution[1]

    @property
    def value(self) -> bool:
        return self.noul >= self.threshold

    @property
    def index(self) -> int:
        return int(self.value)


class ChoiceAnswer(Answer):
    __slots__ = ()

    @property
    def choice(self) -> str:
        return self.label


class ScoreAnswer(Answer):
    __slots__ = ()

    @property
    def score(self) -> float:
        """The expected zero-based level."""
        return sum(level * share for level, share in enumerate(self.distribution))

    @property
    def legend(self) -> dict[str, Content | None]:
        return dict(zip(self.question.labels, self.question.descriptions, strict=True))


ANSWER_TYPES: dict[str, type[Answer]] = {
    "noul": NoulAnswer,
    "choice": ChoiceAnswer,
    "score": ScoreAnswer,
}
