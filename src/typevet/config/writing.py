"""Writing wording and fitted numbers into a config, leaving the rest as the user typed it."""

import json
import os
import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from typevet.config.checking import FileConfig
from typevet.config.documents import is_json, read_config_text, unix_lines
from typevet.config.model import Config
from typevet.config.reading import config_from_text
from typevet.datasets.typos import tidied
from typevet.errors import InputError
from typevet.storage import write_atomically

_MARKS_PER_LINE = 96


def save_config(config: Config, path: Path | str) -> None:
    """Write `config` as an edit of the file it came from, so comments and order survive.

    What was typed into that file since it was loaded stays too, unless `config` changes it.
    """
    write_atomically(Path(path), config_text(config, Path(path)).encode())


def config_text(config: Config, path: Path, opening: str = "") -> str:
    """What `save_config` writes. `opening` is a comment for the top of a new TOML file."""
    source = config.path
    wanted, typed, before = _as_document(config, path.parent), "", {}
    if source and source.is_file():
        typed = read_config_text(source)
        current = config_from_text(typed, source)
        loaded = (
            config_from_text(config.text, source) if isinstance(config, FileConfig) else current
        )
        before = _as_document(current, source.parent)
        loaded_document = _as_document(loaded, path.parent)
        wanted = _merged(loaded_document, wanted, _as_document(current, path.parent))
    if is_json(path):
        drafts = iter([json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"])
    elif typed and source and not is_json(source):
        drafts = _edits(unix_lines(typed), before, wanted)
    else:
        drafts = iter([opening + tomlkit.dumps(_as_toml(wanted))])
    refusal = InputError(f"Cannot write {path}: it would not read back as the same config.")
    for draft in map(_kept_from_tidying, drafts):
        try:
            if _same(_as_document(config_from_text(draft, path), path.parent), wanted):
                return draft.replace("\n", "\r\n") if "\r\n" in typed else draft
        except InputError as error:
            refusal = error
    raise refusal


def _as_document(config: Config, folder: Path) -> dict[str, Any]:
    questions = {}
    for name, question in config.questions.items():
        table: dict[str, Any] = {"type": question.type} | question.model_dump(exclude_none=True)
        if question.type == "choice":
            table["criteria"] = {label: text or "" for label, text in question.criteria.items()}
        table |= config.tuning(name).model_dump(exclude_none=True)
        if "fitted" in table:
            table["fitted"]["rows"] = "".join(table["fitted"]["rows"].split())
        questions[name] = {key: value for key, value in table.items() if value != {}}
    document = {
        "data": config.data and Path(os.path.relpath(config.data, folder)).as_posix(),
        "questions": questions,
        "judge": config.judge.model_dump(mode="json", exclude_defaults=True),
        "text_parts": config.text_parts and config.text_parts.model_dump(exclude_none=True),
        "columns": config.columns.model_dump(mode="json", exclude_defaults=True),
        "gate": dict(config.gate),
    }
    return {key: value for key, value in document.items() if value}


def _same(one: Any, other: Any) -> bool:
    """Order counts, because the order of a Choice's labels is part of its wording."""
    return bool(one == other) and _label_orders(one) == _label_orders(other)


def _label_orders(value: Any, key: str = "") -> Any:
    if not isinstance(value, dict):
        return None
    if key == "criteria":
        return sorted(value) if value.keys() == {"true", "false"} else list(value)
    return {name: _label_orders(item, name) for name, item in value.items()}


def _merged(loaded: Any, ours: Any, theirs: Any, depth: int = 0) -> Any:
    """The program's changes and the user's. Within one key of one table, the program's win."""
    if _same(theirs, loaded):
        return ours
    if _same(ours, loaded):
        return theirs
    if depth > 2 or not isinstance(ours, dict) or not isinstance(theirs, dict):
        return ours
    both = {
        key: _merged((loaded or {}).get(key), ours.get(key), theirs.get(key), depth + 1)
        for key in theirs | ours
    }
    return {key: value for key, value in both.items() if value is not None}


def _edits(typed: str, before: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    """Those that keep most of `typed` come first. Not every layout can take a new [table]."""
    for inline in (False, True):
        with suppress(TOMLKitError, ValueError):
            document = tomlkit.parse(typed)
            _apply_changes(document, before, wanted, inline)
            yield tomlkit.dumps(document)
    comments = re.findall(r"(?m)^[ \t]*#.*\n", typed)
    yield "".join(comments) + tomlkit.dumps(_as_toml(wanted))


def _apply_changes(
    table: MutableMapping[str, Any],
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    inline: bool,
) -> None:
    for key in before.keys() - after.keys():
        table.pop(key, None)
    for key, value in after.items():
        old, was = table.get(key), before.get(key)
        if _same({key: value}, {key: was}):
            continue
        if isinstance(value, dict) and isinstance(old, dict) and _can_edit(key, old, was, value):
            _apply_changes(old, was or {}, value, inline)
        elif isinstance(value, list) and isinstance(old, list) and len(old) == len(value):
            for at, item in enumerate(value):
                if item != old[at]:
                    old[at] = _as_toml(item, inline=True)
        else:
            table[key] = _as_toml(value, key, inline or isinstance(table, InlineTable))


def _can_edit(key: str, typed: Mapping[str, Any], was: Any, value: dict[str, Any]) -> bool:
    """Not criteria that are spelt yes and no, or whose labels have moved."""
    return key != "criteria" or (
        typed.keys() >= (was or {}).keys()
        and (value.keys() <= {"true", "false"} or list(value)[: len(typed)] == list(typed))
    )


def _as_toml(value: Any, key: str = "", inline: bool = False) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table() if inline else {}
        table.update({name: _as_toml(item, name, inline) for name, item in value.items()})
        return table
    if key == "rows" and isinstance(value, str) and re.fullmatch(r"[\w+/=]{97,}", value):
        lines = (value[at : at + _MARKS_PER_LINE] for at in range(0, len(value), _MARKS_PER_LINE))
        return tomlkit.string("\n".join(["", *lines, ""]), multiline=True)
    return value


def _kept_from_tidying(text: str) -> str:
    """Escapes new text that reading would tidy, so that wording comes back as it was fitted."""

    def escaped(run: re.Match[str]) -> str:
        if tidied(run[0]) == run[0]:
            return run[0]
        return "".join(c if c.isascii() or ord(c) > 0xFFFF else f"\\u{ord(c):04x}" for c in run[0])

    return re.sub(r"[ -~]?[^\x00-\x7f]+", escaped, text)
