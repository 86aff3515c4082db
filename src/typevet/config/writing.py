"""Writing wording and fitted numbers into a config, leaving the rest as the user typed it."""

import json
import os
import textwrap
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from typevet.config.model import Config
from typevet.config.reading import load_config, parse_config, read_config_text
from typevet.storage import write_atomically


def save_config(config: Config, path: Path | str) -> None:
    """Write `config` as an edit of the file it came from, so comments and order survive."""
    path = Path(path)
    source = config.path
    before = _as_document(load_config(source), source.parent) if source else {}
    after = _as_document(config, path.parent)
    if source and config.data and source.parent.resolve() == path.parent.resolve():
        after["data"] = _as_document(config, source.parent)["data"]
    if _is_json(path):
        text = json.dumps(after, indent=2, ensure_ascii=False) + "\n"
    elif source and not _is_json(source):
        document = tomlkit.parse(read_config_text(source))
        _apply_changes(document, before, after)
        text = tomlkit.dumps(document)
    else:
        text = tomlkit.dumps(_as_toml(after))
    parse_config(json.loads(text) if _is_json(path) else tomlkit.parse(text).unwrap(), path)
    write_atomically(path, text.encode())


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _as_document(config: Config, folder: Path) -> dict[str, Any]:
    questions = {}
    for name, question in config.questions.items():
        table = {"type": question.type} | question.model_dump(exclude_none=True)
        if question.type == "choice":
            table["criteria"] = {label: text or "" for label, text in question.criteria.items()}
        questions[name] = table | config.tuning(name).model_dump(exclude_none=True)
    document = {
        "data": config.data and Path(os.path.relpath(config.data, folder)).as_posix(),
        "questions": questions,
        "judge": config.judge.model_dump(mode="json", exclude_defaults=True),
        "text_parts": config.text_parts and config.text_parts.model_dump(exclude_none=True),
        "columns": config.columns.model_dump(mode="json", exclude_defaults=True),
        "gate": dict(config.gate),
    }
    return {key: value for key, value in document.items() if value}


def _apply_changes(
    table: MutableMapping[str, Any], before: Mapping[str, Any], after: Mapping[str, Any]
) -> None:
    for key in before.keys() - after.keys():
        table.pop(key, None)
    for key, value in after.items():
        if value == before.get(key):
            continue
        old = table.get(key)
        # A Noul's criteria may be spelt yes and no, and are then replaced as a whole.
        if (
            isinstance(value, dict)
            and isinstance(old, dict)
            and old.keys() >= before.get(key, {}).keys()
        ):
            _apply_changes(old, before.get(key, {}), value)
        else:
            table[key] = _as_toml(value, key, inline=isinstance(table, InlineTable))


def _as_toml(value: Any, key: str = "", inline: bool = False) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table() if inline else {}
        table.update({name: _as_toml(item, name, inline) for name, item in value.items()})
        return table
    if key == "rows" and isinstance(value, str) and " " not in value and not inline:
        return tomlkit.string(
            "\n".join(["", *textwrap.wrap("".join(value.split()), 96), ""]), multiline=True
        )
    return value
