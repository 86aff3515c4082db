"""Finding and reading a config, and merging its judge with flags and variables."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from typevet.backends.settings import JudgeSettings, SharedSettings
from typevet.config.model import Config, TextPartsTable, Tuning
from typevet.datasets.options import Columns
from typevet.errors import InputError, suggestion
from typevet.questions.types import Noul, Question, explain, parse_question

type ConfigLike = Config | str | Path | Mapping[str, Any]

_TOP_LEVEL = ("data", "questions", "judge", "text_parts", "columns", "gate")


def find_config(rows: Path | None = None) -> Path | None:
    places = [Path("typevet.toml"), Path("configs/typevet.toml")]
    if rows is not None and rows.name:
        stem = Path(rows.name.removesuffix(".gz")).stem
        places[:0] = [rows.with_name(f"{stem}.toml"), rows.with_name("typevet.toml")]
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
    return Config() if path is None else parse_config(_read_document(path), path)


def read_config_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def _read_document(path: Path) -> Any:
    text = read_config_text(path)
    try:
        return json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(document: Mapping[str, Any], path: Path | None = None) -> Config:
    try:
        return _parse(document, path)
    except InputError as error:
        raise InputError(f"{path or 'config'}: {error}") from None


def _parse(document: Mapping[str, Any], path: Path | None) -> Config:
    for key in _as_table(document, "the config").keys() - _TOP_LEVEL:
        raise InputError(f"unknown key {key!r}. {suggestion(key, _TOP_LEVEL)}")
    questions: dict[str, Question] = {}
    tunings = {}
    for name, table in _as_table(document.get("questions", {}), "questions").items():
        questions[name], tunings[name] = _parse_question(table, f"questions.{name}")
    data = document.get("data")
    if not isinstance(data, str | Path | None):
        raise InputError("data must be the path of a file.")
    return Config(
        questions=questions,
        tunings=tunings,
        judge=_validated(SharedSettings, document.get("judge", {}), "judge"),
        text_parts=_validated(TextPartsTable, document.get("text_parts", {}), "text_parts"),
        columns=_validated(Columns, document.get("columns", {}), "columns"),
        gate=_as_table(document.get("gate", {}), "gate"),
        data=Path(os.path.normpath((path.parent if path else Path()) / data)) if data else None,
        path=path,
    )


def _parse_question(table: Any, place: str) -> tuple[Question, Tuning]:
    if isinstance(table, BaseModel):
        table = table.model_dump()
    wording = dict(_as_table(table, place))
    tuned = {key: wording.pop(key) for key in Tuning.model_fields if key in wording}
    question, tuning = parse_question(wording, place), _validated(Tuning, tuned, place)
    if tuning.threshold is not None and not isinstance(question, Noul):
        raise InputError(f"{place}: only a Noul has a threshold.")
    if tuning.calibrator and not tuning.calibrator.fits(len(question.labels)):
        raise InputError(f"{place}: the calibrator is for other labels. Run `typevet calibrate`.")
    return question, tuning


def _as_table(value: Any, place: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be a table.")
    return value


def _validated[Model: BaseModel](model: type[Model], table: Any, place: str) -> Model:
    try:
        return model.model_validate(dict(_as_table(table, place)))
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error, model)}") from None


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
    return _validated(JudgeSettings, shared | users | {"url_from_config": from_config}, "judge")
