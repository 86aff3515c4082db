"""Turn markers around a prompt, for callers that frame it themselves."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import groupby
from typing import Protocol

from typevet.errors import JudgmentValidationError
from typevet.prompts.markers import MEDIA_MARKER, defuse
from typevet.prompts.prompt import Message, Prompt
from typevet.questions.media import ImageInput

CHATML_ASSISTANT_HEADER = "<|im_start|>assistant\n"
NO_THINKING_PREFILL = "<|channel>thought\n<channel|>"


class ModelFramingPort(Protocol):
    """Set `thinking_prefill = False` on a framing for Gemma 4 E2B or E4B, which take none."""

    def compose_prefix(self, *, user_text: str, media: tuple[ImageInput, ...]) -> str:
        """The whole prompt up to the answer, with one `MEDIA_MARKER` for each image."""
        ...


class ServedTemplateClass(StrEnum):
    CHATML = "chatml"
    NATIVE_GEMMA3_TURN = "native_gemma3_turn"
    NATIVE_GEMMA4_TURN = "native_gemma4_turn"
    NATIVE_GEMMA4_SMALL_TURN = "native_gemma4_small_turn"
    """E2B and E4B, whose answer follows the turn header with no empty thought."""
    UNSUPPORTED = "unsupported"

    @property
    def sees_images(self) -> bool:
        return self.name.startswith("NATIVE_")


_GEMMA4_TURN = ("<|turn>{role}\n", "<turn|>\n", "model")
_TURNS = {
    ServedTemplateClass.CHATML: ("<|im_start|>{role}\n", "<|im_end|>\n", "assistant"),
    ServedTemplateClass.NATIVE_GEMMA3_TURN: ("<start_of_turn>{role}\n", "<end_of_turn>\n", "model"),
    ServedTemplateClass.NATIVE_GEMMA4_TURN: _GEMMA4_TURN,
    ServedTemplateClass.NATIVE_GEMMA4_SMALL_TURN: _GEMMA4_TURN,
}


def classify_served_template(rendered: str) -> ServedTemplateClass:
    """The family of a prompt that a server rendered with thinking off."""
    if "<|turn>" in rendered:
        if rendered.endswith(NO_THINKING_PREFILL):
            return ServedTemplateClass.NATIVE_GEMMA4_TURN
        return ServedTemplateClass.NATIVE_GEMMA4_SMALL_TURN
    if "<start_of_turn>" in rendered:
        return ServedTemplateClass.NATIVE_GEMMA3_TURN
    if CHATML_ASSISTANT_HEADER in rendered:
        return ServedTemplateClass.CHATML
    return ServedTemplateClass.UNSUPPORTED


def defused_parts(message: Message) -> list[str | ImageInput]:
    """Neighbouring texts are joined first, since two halves could spell one token."""
    parts: list[str | ImageInput] = []
    for is_text, run in groupby(message.parts, key=lambda part: isinstance(part, str)):
        some = list(run)
        parts += [defuse("".join(map(str, some)))] if is_text else some
    return parts


def marked_text(message: Message) -> str:
    """A turn's text in which only real images are markers and nothing is a special token."""
    return Message(message.role, tuple(defused_parts(message))).text


def frame_as(family: ServedTemplateClass, messages: Sequence[Message]) -> str:
    if family not in _TURNS:
        raise JudgmentValidationError("The served template is not ChatML, Gemma 3 or Gemma 4.")
    opening, closing, speaker = _TURNS[family]
    turns = [(message.role, marked_text(message)) for message in messages]
    if family is ServedTemplateClass.NATIVE_GEMMA3_TURN and turns[0][0] == "system":
        turns[:2] = [("user", f"{turns[0][1]}\n\n{turns[1][1]}")]
    framed = "".join(
        opening.format(role=speaker if role == "assistant" else role) + text + closing
        for role, text in turns
    )
    prefill = NO_THINKING_PREFILL if family is ServedTemplateClass.NATIVE_GEMMA4_TURN else ""
    return framed + opening.format(role=speaker) + prefill


def frame_with(framing: ModelFramingPort, prompt: Prompt) -> str:
    user_text = "\n\n".join(marked_text(message) for message in prompt.messages)
    prefix = framing.compose_prefix(user_text=user_text, media=prompt.media)
    if prefix.count(MEDIA_MARKER) != len(prompt.media):
        raise JudgmentValidationError(
            f"The framing wrote {prefix.count(MEDIA_MARKER)} media markers "
            f"for {len(prompt.media)} images."
        )
    needs_prefill = "<|turn>" in prefix and getattr(framing, "thinking_prefill", True)
    if needs_prefill and not prefix.endswith(NO_THINKING_PREFILL):
        raise JudgmentValidationError(
            "A Gemma 4 framing must end with the no-thinking prefill. For E2B and E4B, which "
            "take none, set thinking_prefill = False on the framing."
        )
    return prefix


def compose_scoring_prefix(*, context: str, field_block: str) -> str:
    """ChatML text that ends where the answer starts."""
    return frame_as(ServedTemplateClass.CHATML, [Message("user", (f"{context}\n\n{field_block}",))])
