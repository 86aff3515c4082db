"""A config file as text and as tables, with the line of whatever is wrong in it."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typevet.datasets.files import find_encoding
from typevet.datasets.json_rows import unique_keys
from typevet.datasets.limits import MAX_CONFIG_BYTES
from typevet.datasets.problems import RowProblem, quoted
from typevet.datasets.typos import likely_cause, tidied
from typevet.errors import InputError

_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_TOML_CURES = {
    "Invalid value": "Text goes in quotes.",
    "Cannot overwrite": "A key is there twice.",
    "Illegal character '\\n'": 'Close the quotes, or use """ around a text of several lines.',
    "Expected '=' after a key": 'Write `key = "value"`, with a key that has spaces in quotes.',
    "Expected ']' at the end of a table": "Put a name that has spaces or accents in quotes.",
    "Expected newline": 'Write a quotation mark inside a text as \\".',
    "Invalid initial character for a key": "{ } stays on one line, with no comma at its end.",
}


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_config_text(path: Path) -> str:
    """With its own line ends, so that it can be written back as it was."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than a config's limit of {MAX_CONFIG_BYTES >> 20} MiB.")
    encoding = find_encoding(content)
    if encoding is None:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return tidied(content.decode(encoding).removeprefix("\ufeff"))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_document(text: str, path: Path) -> Any:
    text = unix_lines(text)
    if not text.strip():
        raise InputError(f"{path} is empty. Draft a config with `typevet init`.")
    try:
        if is_json(path):
            return json.loads(text, object_pairs_hook=unique_keys)
        return tomllib.loads(text)
    except json.JSONDecodeError as error:
        line, reason, cure = error.lineno, f"not valid JSON: {error.msg.removesuffix(' at')}", ""
        if re.search(r",\s*\Z", text[: error.pos]) and text[error.pos :][:1] in ("}", "]"):
            cure = " Remove the comma after the last item."
    except tomllib.TOMLDecodeError as error:
        place = _TOML_PLACE.search(str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        reason = f"not valid TOML: {_TOML_PLACE.sub('', str(error))}"
        cure = next((f" {cure}" for start, cure in _TOML_CURES.items() if start in reason), "")
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config.") from None
    except (RowProblem, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    typed = text.split("\n")[line - 1]
    key = re.match(r"[^=:]*[=:]?", typed.strip())  # the value may be a secret, so stays unsaid
    near = f" near {quoted(key[0])}" if key and key[0] else ""
    raise InputError(f"{path}, line {line}: {reason}{near}.{likely_cause(typed) or cure}")


def line_of(keys: Sequence[str], text: str) -> int | None:
    """Where the last of a path of keys is typed, as far as a search of the text can tell."""
    text, at, found = unix_lines(text), 0, None
    for key in keys:
        name = rf"""^(?:[^#\n]*?[\[.{{,])?[ \t]*["']?{re.escape(key)}["']?(?=[ \t]*[=:.\]])"""
        if match := re.compile(name, re.MULTILINE).search(text, at):
            at = found = match.start()
    return None if found is None else text.count("\n", 0, found) + 1
