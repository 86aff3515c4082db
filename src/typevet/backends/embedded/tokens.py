"""From a prompt to FLAN-T5's tokens, or to the reason why the model cannot read it."""

import unicodedata
from pathlib import Path

from tokenizers import Tokenizer

from typevet.backends.embedded.spelling import mostly_unreadable, numbers_in_line, respell
from typevet.backends.ports import control_token_ids
from typevet.errors import RowError
from typevet.prompts.prompt import Prompt

MAX_TOKENS = 1024
_HOPELESS_CHARACTERS = 64 * MAX_TOKENS
_INSTEAD = "with --backend transformers, or on a server with --url"


class PromptTokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        pieces = self._tokenizer.get_vocab()
        self._alphabet = frozenset(piece for piece in pieces if len(piece) == 1) | {" "}
        self._controls: dict[tuple[str, ...], tuple[int, ...]] = {}

    def as_read(self, prompt: Prompt) -> str:
        return respell(_normalised(numbers_in_line(prompt.text)), self._alphabet)

    def encode(self, prompt: Prompt) -> list[int] | RowError:
        text = prompt.text
        if len(text) > _HOPELESS_CHARACTERS and len("".join(text.split())) > _HOPELESS_CHARACTERS:
            return _too_long(f"{len(text):,} characters")
        wording = text.replace(prompt.state, "", 1).splitlines()
        for what, pieces in {"row": [prompt.state], "question": wording}.items():
            if any(mostly_unreadable(_normalised(piece)) for piece in pieces):
                return RowError(
                    "unreadable",
                    f"FLAN-T5 reads only the Latin alphabet, and the {what} is mostly in other "
                    f"characters. Use a multilingual model {_INSTEAD}.",
                )
        ids: list[int] = self._tokenizer.encode(self.as_read(prompt)).ids
        return ids if len(ids) <= MAX_TOKENS else _too_long(f"{len(ids):,} tokens")

    def control_ids(self, prompt: Prompt) -> tuple[int, ...]:
        if prompt.token_ids:
            return prompt.token_ids
        if prompt.controls not in self._controls:
            self._controls[prompt.controls] = control_token_ids(prompt.controls, self._reply_ids)
        return self._controls[prompt.controls]

    def _reply_ids(self, reply: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(reply, add_special_tokens=False).ids
        return ids


def _normalised(text: str) -> str:
    """As the tokenizer will fold it, so that a full-width `＜/s＞` is seen for what it is."""
    return unicodedata.normalize("NFKC", text.replace("´", "'"))


def _too_long(size: str) -> RowError:
    return RowError(
        "too_long",
        f"The prompt has {size}, and the embedded judge reads at most {MAX_TOKENS:,} tokens. "
        f"Shorten the row, or use a model with a longer context {_INSTEAD}.",
    )
