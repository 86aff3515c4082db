"""What `import typevet` offers."""

from typevet.config.model import Config
from typevet.config.reading import load_config
from typevet.config.writing import save_config
from typevet.datasets.rows import WordingRow
from typevet.errors import BackendError, InputError, RowError, TypevetError
from typevet.prompts.text_parts import TextParts
from typevet.questions.answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from typevet.questions.media import ImageInput
from typevet.questions.types import Choice, Noul, Score
from typevet.runtime.judge import Judge

__all__ = [
    "Answer",
    "BackendError",
    "Choice",
    "ChoiceAnswer",
    "Config",
    "ImageInput",
    "InputError",
    "Judge",
    "Noul",
    "NoulAnswer",
    "RowError",
    "Score",
    "ScoreAnswer",
    "TextParts",
    "TypevetError",
    "WordingRow",
    "load_config",
    "save_config",
]
