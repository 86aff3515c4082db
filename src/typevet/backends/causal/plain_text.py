"""Keeps a row's text from acting as one of the model's reserved tokens."""

import re
import secrets
from typing import Any

from typevet.prompts.markers import defuse


class TextGuard:
    """Splits each reserved token with a seam: a token of our own that the model never sees.

    Text without a reserved token is untouched, so it tokenizes exactly as the template would.
    """

    def __init__(self, tokenizer: Any, template: str) -> None:
        self._tokenizer = tokenizer
        self._reserved = {
            number
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special or _is_marker(token.content, template)
        }
        self.seam = f"\ue000{secrets.token_hex(8)}\ue001"
        tokenizer.add_tokens([self.seam], special_tokens=True)
        self.seam_id: int = tokenizer.convert_tokens_to_ids(self.seam)

    def __call__(self, text: str) -> str:
        # The tokenizer finds them, since its normalizer can make one out of other characters.
        found = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        pieces, start = [], 0
        for number, (low, high) in zip(found["input_ids"], found["offset_mapping"], strict=True):
            if number in self._reserved and len(word := text[low:high].strip()) > 1:
                cut = text.index(word, low) + len(word) // 2
                pieces.append(text[start:cut])
                start = cut
        if not pieces:
            return text
        return self.seam.join(map(self, [*pieces, text[start:]]))


def _is_marker(token: str, template: str) -> bool:
    """`<think>` and its like are rarely flagged special, yet templates give them a meaning."""
    return defuse(token) != token or bool(
        re.fullmatch(r"[<\[].+[>\]]", token) and token in template
    )
