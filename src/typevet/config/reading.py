"""Finding and reading a config, and merging its judge with flags and variables."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from typevet.backends.settings import JudgeSettings
from typevet.config.checking import parse_config as parse_config
from typevet.config.documents import parse_document, read_config_text
from typevet.config.model import Config
from typevet.errors import InputError
from typevet.questions.types import explain

type ConfigLike = Config | str | Path | Mapping[str, Any]


def config_beside(rows: Path) -> Path:
    """The first place where the config of these rows is looked for."""
    name = rows.stem if rows.suffix.lower() == ".gz" else rows.name
    return rows.with_name(f"{Path(name).stem}.toml")


def find_config(rows: Path | None = None) -> Path | None:
    places = [Path("typevet.toml"), Path("configs/typevet.toml")]
    if rows is not None and rows.name:
        places[:0] = [config_beside(rows), rows.with_name("typevet.toml")]
    return next((place for place in places if place.is_file()), None)


def load_config(config: ConfigLike | None = None, rows: Path | None = None) -> Config:
    """From a path, a dict of the file's shape, or wherever `find_config` looks.

    With nothing found the config is empty, which serves rows that bring their own questions.
    """
    if isinstance(config, Config):
        return config
    if isinstance(config, Mapping):
        return parse_config(config)
    path = find_config(rows) if config is None else Path(config)
    return Config() if path is None else config_from_text(read_config_text(path), path)


def config_from_text(text: str, path: Path) -> Config:
    return parse_config(parse_document(text, path), path, text)


def resolve_settings(config: Config, chosen: Mapping[str, Any]) -> JudgeSettings:
    """`chosen` beats `TYPEVET_*` variables, which beat the config. None means not chosen."""
    variables = {
        key: value
        for key in JudgeSettings.model_fields.keys() - {"url_from_config"}
        if (value := os.environ.get(f"TYPEVET_{key.upper()}"))
    }
    users = variables | {key: value for key, value in chosen.items() if value not in (None, (), [])}
    shared = config.judge.model_dump(exclude_unset=True)
    if users.get("backend") not in (None, shared.get("backend")) and shared.get("backend"):
        # The config's model and server belong to the backend that it names.
        shared = {key: shared[key] for key in shared.keys() - {"model", "revision", "url"}}
    from_config = bool(shared.get("url")) and "url" not in users
    try:
        return JudgeSettings.model_validate(shared | users | {"url_from_config": from_config})
    except ValidationError as error:
        raise InputError(f"judge: {explain(error, JudgeSettings)}") from None
