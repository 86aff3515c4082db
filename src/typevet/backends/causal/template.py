"""A model's own chat template, with thinking off, bent to the roles that it accepts."""

import re
from datetime import date
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from typevet.errors import InputError, RowError
from typevet.questions.media import ImageInput

type Turn = tuple[str, tuple[str | ImageInput, ...]]

_SETTINGS = {"enable_thinking": False, "thinking": False, "thinking_budget": 0}
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DAY = date(2025, 1, 1)
_CLOSINGS = {
    re.compile(r"<think>\s*\Z"): "\n</think>\n\n",
    re.compile(r"<\|start\|>assistant\Z"): "<|channel|>final<|message|>",
}
"""For templates with no switch: how their generation prompt ends, and what skips the thought."""

_WORD, _OTHER_WORD = "Zq1x", "Zq2x"


class ChatTemplate:
    def __init__(self, tokenizer: Any, processor: Any) -> None:
        self._tokenizer = tokenizer
        self.source: str = ""
        if source := getattr(processor, "chat_template", None) or tokenizer.chat_template:
            source = source["default"] if isinstance(source, dict) else source
            # Some templates print today's date, which would change every answer overnight.
            self.source = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), source)
        self._needs_lists = False
        self._shown: dict[tuple[str, ...], bool] = {}
        if self.source and not self._shows(("user",)):
            self._needs_lists = True
            self._shown.clear()
            if not self._shows(("user",)):
                raise InputError("This model's chat template fails on a single user turn.")

    def render(self, turns: list[Turn]) -> str:
        """The conversation, up to where the model's answer starts."""
        if not self.source:
            raise InputError("This model has no chat template. Use its instruct or chat version.")
        if "developer" not in self.source:
            turns = _renamed(turns, "developer", "system")
        if not self._shows(tuple(role for role, _ in turns)):
            turns = _alternating(_renamed(turns, "system", "user"))
        if not self._shows(tuple(role for role, _ in turns)):
            raise RowError("bad_conversation", "The model's chat template refuses these turns.")
        try:
            text = self._apply(turns)
        except (TemplateError, TypeError) as error:
            raise RowError("bad_conversation", f"The chat template failed: {error}") from None
        return text + "".join(end for start, end in _CLOSINGS.items() if start.search(text[-64:]))

    def reply_lead(self) -> str:
        """The space, if any, between the generation prompt (`Assistant:`) and a reply."""
        if not self._shows(("user", "assistant")):
            return ""
        asked: list[Turn] = [("user", (_WORD,))]
        answered = self._apply([*asked, ("assistant", (_OTHER_WORD,))])
        return " " if answered.startswith(f"{self._apply(asked)} {_OTHER_WORD}") else ""

    def image_placeholder(self, image: ImageInput) -> str:
        around = self.render([("user", (_WORD, image, _OTHER_WORD))])
        between = around.partition(_WORD)[2].partition(_OTHER_WORD)[0]
        if not between.strip():
            raise InputError("This model's chat template cannot place an image inside a framing.")
        return between

    def _shows(self, roles: tuple[str, ...]) -> bool:
        """Some templates raise on a role or an order that they dislike; others drop the turn."""
        if roles not in self._shown:
            words = [f"{_WORD}{number}x" for number in range(len(roles))]
            try:
                text = self._apply([(r, (word,)) for r, word in zip(roles, words, strict=True)])
            except (TemplateError, TypeError):
                text = ""
            if len(self._shown) > 1000:
                self._shown.clear()
            self._shown[roles] = set(words) <= set(re.findall(rf"{_WORD}\d+x", text))
        return self._shown[roles]

    def _apply(self, turns: list[Turn]) -> str:
        text: str = self._tokenizer.apply_chat_template(
            [{"role": role, "content": self._content(parts)} for role, parts in turns],
            chat_template=self.source,
            add_generation_prompt=True,
            tokenize=False,
            **_SETTINGS,
        )
        return text

    def _content(self, parts: tuple[str | ImageInput, ...]) -> str | list[dict[str, str]]:
        texts = [part for part in parts if isinstance(part, str)]
        if len(texts) == len(parts) and not self._needs_lists:
            return "".join(texts)
        return [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
            for part in parts
        ]


def _renamed(turns: list[Turn], old: str, new: str) -> list[Turn]:
    return [(new if role == old else role, parts) for role, parts in turns]


def _alternating(turns: list[Turn]) -> list[Turn]:
    """Neighbours of one role become one turn, and the user speaks first."""
    merged: list[Turn] = [] if turns[0][0] == "user" else [("user", ("",))]
    for role, run in groupby(turns, key=lambda turn: turn[0]):
        parts = [part for _, some in run for part in ("\n\n", *some)]
        merged.append((role, joined(parts[1:])))
    return merged


def joined(parts: list[str | ImageInput]) -> tuple[str | ImageInput, ...]:
    """The same parts, with each run of strings made one."""
    result: list[str | ImageInput] = []
    for part in parts:
        if isinstance(part, str) and result and isinstance(result[-1], str):
            result[-1] += part
        else:
            result.append(part)
    return tuple(result)
