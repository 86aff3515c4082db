"""A format is a versioned prompt contract. Its text never changes once released."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Protocol

from typevet.errors import InputError, suggestion
from typevet.prompts.prompt import Case, Prompt
from typevet.prompts.text_parts import TextParts
from typevet.questions.types import Question

_FORMATS = {
    "controls-v1": ("controls", "CONTROLS_V1"),
    "letters-v1": ("letters", "LETTERS_V1"),
    "classifier-v1": ("classifier", "CLASSIFIER_V1"),
}
FORMAT_NAMES = tuple(_FORMATS)


class Layout(Protocol):
    """One question with its options in one order, rendered once and reused for every state."""

    @property
    def controls(self) -> tuple[str, ...]: ...

    def prompt(self, case: Case) -> Prompt: ...

    def distribution(self, control_probabilities: tuple[float, ...]) -> tuple[float, ...]:
        """The scoring rule: a probability for each option shown, in the order shown."""
        ...


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def max_options(self) -> int:
        """The most that one prompt can show. A longer Choice is read in rounds."""
        ...

    @property
    def default_parts(self) -> Mapping[str, str]:
        """The text parts that may be replaced or evolved, with their defaults."""
        ...

    def natural_order(self, question: Question) -> tuple[int, ...]:
        """Positions in `question.labels`, in the order that the format shows them."""
        ...

    def layout(
        self, name: str, questions: Mapping[str, Question], parts: TextParts, shown: Sequence[int]
    ) -> Layout:
        """Lay out `questions[name]` with the options at the positions `shown`."""
        ...


def get_format(name: str) -> Format:
    if name not in _FORMATS:
        raise InputError(f"Unknown format {name!r}. {suggestion(name, _FORMATS)}")
    module, constant = _FORMATS[name]
    found: Format = getattr(import_module(f"typevet.prompts.{module}"), constant)
    return found
