"""What a judge is asked (`Case`), and what a scoring port receives for it (`Prompt`)."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from typevet.prompts.markers import MEDIA_MARKER
from typevet.prompts.text_parts import TextParts
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question


@dataclass(slots=True)
class Message:
    """One chat turn. Every string in it is plain text: a port must let no part act as a token."""

    role: str
    parts: tuple[str | ImageInput, ...]

    @property
    def text(self) -> str:
        return "".join([part if isinstance(part, str) else MEDIA_MARKER for part in self.parts])


@dataclass(slots=True)
class Case:
    """One state with its questions. It has no place for gold, so gold cannot reach a port."""

    state: Content
    questions: Mapping[str, Question]
    media: tuple[ImageInput, ...] = ()
    text_parts: Mapping[str, TextParts] = field(default_factory=dict)
    """By question name. A question that is absent gets the judge's own parts."""
    messages: tuple[Message, ...] = ()
    """A conversation to judge in place of `state`."""


@dataclass(slots=True)
class Prompt:
    """A port returns the log-probability of each control as the next token after this."""

    messages: tuple[Message, ...]
    controls: tuple[str, ...]
    answer_prefix: str = ""
    """The start of the model's reply, after the chat template's generation prompt."""
    prefix: str | None = None
    """The whole text with its turn markers, when the caller framed it. Send it as it is."""
    token_ids: tuple[int, ...] | None = None
    """One for each control, when the caller has a tokenizer hook."""
    state: str = ""
    """The row's own text within the turns, for a port that checks that it can read it."""

    @property
    def text(self) -> str:
        """The turns without markers: what a model with no chat template reads."""
        if self.prefix is not None:
            return self.prefix
        turns = [message.text for message in self.messages]
        return "\n\n".join([*turns, self.answer_prefix] if self.answer_prefix else turns)

    @property
    def media(self) -> tuple[ImageInput, ...]:
        parts = (part for message in self.messages for part in message.parts)
        return tuple(part for part in parts if isinstance(part, ImageInput))

    def cache_key(self) -> object:
        turns = [
            [turn.role, *[p if isinstance(p, str) else [p.sha256] for p in turn.parts]]
            for turn in self.messages
        ]
        return [turns, self.controls, self.answer_prefix, self.prefix, self.token_ids]
