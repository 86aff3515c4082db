"""Text as llama-server reads it: its own chat template and tokenizer."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from typevet.backends.ports import control_token_ids
from typevet.backends.servers.chat import THINKING_OFF
from typevet.errors import JudgmentValidationError, RowError
from typevet.prompts.framing import defused_parts
from typevet.prompts.markers import BREAK, MEDIA_MARKER
from typevet.prompts.prompt import Message, Prompt

# No known special token is spelt without one of these, and most rows have none.
_MAY_BE_SPECIAL = re.compile(r"[<>\[\]|｜〈◁▁]")
_SAMPLE_TURN = Message("user", ("Hello",))
_SAMPLE_REPLY = "SAMPLE"
_BOUNDARY_CHARACTERS = 64


class LlamaText:
    def __init__(self, post: Callable[[str, dict[str, Any]], Any], bos: str) -> None:
        self._post = post
        self._bos = bos
        self._tokenize = lru_cache(4096)(self.tokenize)
        self._boundary = lru_cache(4096)(self._find_boundary)

    def tokenize(self, text: str, **options: bool) -> list[Any]:
        return list(self._post("/tokenize", {"content": text, **options})["tokens"])

    def render(self, messages: Sequence[Message]) -> str:
        turns = [{"role": turn.role, "content": self._content(turn)} for turn in messages]
        rendered: str = self._post("/apply-template", {"messages": turns, **THINKING_OFF})["prompt"]
        return rendered

    @cached_property
    def sample(self) -> str:
        return self.render([_SAMPLE_TURN])

    def whole(self, prompt: Prompt) -> str:
        """Up to the answer, with `MEDIA_MARKER` for each image."""
        if prompt.prefix is None:
            return self.render(prompt.messages) + self.boundary(prompt)[0]
        doubled = self._bos and prompt.prefix.startswith(self._bos) and self._adds_bos
        return prompt.prefix.removeprefix(self._bos) if doubled else prompt.prefix

    def boundary(self, prompt: Prompt) -> tuple[str, tuple[int, ...]]:
        """What follows the template's last words, and then the token of each control."""
        if prompt.token_ids:
            return prompt.answer_prefix, prompt.token_ids
        if prompt.prefix is not None:
            # From the last marker on, since half a marker would tokenize as other text.
            end = prompt.prefix[-_BOUNDARY_CHARACTERS:]
            end = end[max(end.rfind("<"), 0) :]
            return "", control_token_ids(prompt.controls, self._tokenize, end)
        return self._boundary(prompt.answer_prefix, prompt.controls)

    def _find_boundary(self, start: str, controls: tuple[str, ...]) -> tuple[str, tuple[int, ...]]:
        # After `Assistant:` comes a space: a token of its own before a digit, part of a letter's.
        space = self._space_before_reply

        def ids(ending: str, lead: str = "") -> tuple[str, tuple[int, ...]]:
            spelt = [lead + control for control in controls]
            return ending, control_token_ids(spelt, self._tokenize, self.sample + ending)

        if start or not space:
            return ids(space + start)
        for ending, lead in ((space, ""), ("", space)):
            with suppress(JudgmentValidationError):
                return ids(ending, lead)
        return ids("")

    @cached_property
    def _space_before_reply(self) -> str:
        if self.sample[-1:].isspace():
            return ""
        reply = Message("assistant", (_SAMPLE_REPLY,))
        try:
            talk = self.render([_SAMPLE_TURN, reply, _SAMPLE_TURN])
        except RowError:
            return ""
        return " " if talk.startswith(f"{self.sample} {_SAMPLE_REPLY}") else ""

    @cached_property
    def _adds_bos(self) -> bool:
        return bool(self.tokenize("", add_special=True))

    def _content(self, message: Message) -> str:
        parts = defused_parts(message)
        return "".join(self._plain(p) if isinstance(p, str) else MEDIA_MARKER for p in parts)

    def _plain(self, text: str) -> str:
        """With this model's own special tokens broken too, whatever they look like."""
        if not _MAY_BE_SPECIAL.search(text):
            return text
        as_text = set(self.tokenize(text, parse_special=False))
        for token in self.tokenize(text, with_pieces=True):
            piece = token["piece"]
            if token["id"] not in as_text and isinstance(piece, str) and len(piece) > 1:
                as_text.add(token["id"])
                if _MAY_BE_SPECIAL.search(piece):
                    text = text.replace(piece, piece[0] + BREAK + piece[1:])
        return text
