"""A state as the judge gets it, and the digests that identify it."""

import json
import unicodedata
from collections.abc import Mapping
from hashlib import sha256
from math import isfinite
from typing import Any

from typevet.datasets.cells import as_text, plain
from typevet.datasets.limits import MAX_NESTING, MAX_ROW_CHARACTERS, ROW_TOO_LONG, TOO_DEEP
from typevet.datasets.problems import RowProblem
from typevet.datasets.rows import HELD_OUT, TRAIN, VALIDATION
from typevet.datasets.typos import tidied
from typevet.errors import InputError
from typevet.questions.types import Content

_canonical = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_SPLIT_BY_TENTH = (TRAIN,) * 3 + (VALIDATION,) * 3 + (HELD_OUT,) * 4


def read_state(value: Any) -> Content:
    """Text loses its outer spaces and Windows line ends, which differ with the file's type."""
    if type(value) is not str:
        value = plain(value)
        if isinstance(value, Mapping | list | tuple):
            content: Content = _as_json(value, 1, [MAX_ROW_CHARACTERS])
            return content
        value = as_text(value)
    if len(value) > MAX_ROW_CHARACTERS:
        raise RowProblem(ROW_TOO_LONG)
    if "\r" in value:
        value = value.replace("\r\n", "\n").replace("\r", "\n")
    return tidied(str.strip(value))


def as_in_a_row(state: Content) -> Content:
    """A live state, read as the rows were on which its wording was proved and calibrated."""
    try:
        return read_state(state)
    except RowProblem as problem:
        raise InputError(f"state: {problem}") from None


def _as_json(value: Any, depth: int, room: list[int]) -> Any:
    room[0] -= len(value) + 1 if type(value) is str else 1
    if room[0] < 0:
        raise RowProblem(ROW_TOO_LONG)
    if type(value) is str:
        return tidied(value)
    value = plain(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
        return value
    if not isinstance(value, Mapping | list | tuple):
        return as_text(value)
    if depth > MAX_NESTING:
        raise RowProblem(TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, depth + 1, room) for key, item in value.items()}
    return [_as_json(item, depth + 1, room) for item in value]


def state_digests(state: Content, images: str = "") -> tuple[str, str]:
    """The digest of the exact state, and the one that its duplicates share."""
    if isinstance(state, str):
        exact, loose = state, _fold(state)
    else:  # the NUL keeps an object apart from its JSON text
        exact, loose = f"\0{_canonical(state)}", f"\0{_canonical(_fold_all(state))}"
    try:
        digest = sha256((exact + images).encode()).hexdigest()
        return digest, digest if loose == exact else sha256((loose + images).encode()).hexdigest()
    except UnicodeEncodeError:
        raise RowProblem("the state is not valid Unicode: it holds half of a character.") from None


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _fold_all(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _fold_all(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_fold_all(item) for item in value]
    return _fold(value) if isinstance(value, str) else value


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def derived_split(digest: str) -> str:
    return _SPLIT_BY_TENTH[int(digest[-8:], 16) % 10]
