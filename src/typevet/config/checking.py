"""A config's tables checked into a `Config`, with everything that is wrong reported at once."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from typevet.backends.settings import JudgeSettings, SharedSettings
from typevet.config.documents import line_of
from typevet.config.model import Config, Fitted, TextPartsTable, Tuning
from typevet.datasets.options import Columns
from typevet.errors import InputError, suggestion
from typevet.metrics.calibrators import Calibrator
from typevet.questions.types import QUESTION_TYPES, Noul, Question, explain, parse_question

type _Keys = tuple[str, ...]

_TOP_LEVEL = ("data", "questions", "judge", "text_parts", "columns", "gate")
_TUNING_TABLES: dict[str, type[BaseModel]] = {
    "text_parts": TextPartsTable,
    "calibrator": Calibrator,
    "fitted": Fitted,
}
_SECRET = re.compile(r"(api_?)?(key|token)|secret|password", re.IGNORECASE)
_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class FileConfig(Config):
    text: str = field(default="", compare=False, repr=False)
    """The file as it was read, by which saving tells the program's edits from the user's."""


def parse_config(
    document: Mapping[str, Any], path: Path | None = None, text: str | None = None
) -> Config:
    """`text` is the file that `document` was read from."""
    checker = _Checker()
    config = checker.config(document, path)
    lines = []
    for keys, message in checker.problems[:_MOST_PROBLEMS]:
        line = line_of(keys, text) if text else None
        lines.append(f"{path or 'config'}{f', line {line}' if line else ''}: {message}")
    if len(lines) > 1:
        lines.insert(0, f"{len(checker.problems)} problems in the config:")
    if lines:
        raise InputError("\n  ".join(lines))
    return config if text is None else FileConfig(**vars(config), text=text)


class _Checker:
    def __init__(self) -> None:
        self.problems: list[tuple[_Keys, str]] = []

    def _add(self, table: _Keys, message: str) -> None:
        """Filed under the key that the message starts with, if it does."""
        key = re.match(r"(?:unknown key '(.*?)'\.|(?:unknown )?(\w+)[: ])", message)
        keys = (*table, key[1] or key[2]) if key and (key[1] or key[2]) else table
        self.problems.append((keys, f"{'.'.join(table)}: {message}" if table else message))

    def config(self, document: Any, path: Path | None) -> Config:
        top = self._known(document, (), _TOP_LEVEL)
        questions: dict[str, Question] = {}
        tunings: dict[str, Tuning] = {}
        asked = self._table(top.get("questions", {}), ("questions",))
        if isinstance(asked.get("type"), str):
            self._add(("questions",), "a question needs a name: write [questions.NAME].")
            asked = {}
        for name, table in asked.items():
            if checked := self._question(table, ("questions", str(name))):
                questions[name], tunings[name] = checked
        config = Config(
            questions=questions,
            tunings=tunings,
            judge=self._model(SharedSettings, top.get("judge", {}), ("judge",)),
            text_parts=self._model(TextPartsTable, top.get("text_parts", {}), ("text_parts",)),
            columns=self._model(Columns, top.get("columns", {}), ("columns",)),
            gate=self._table(top.get("gate", {}), ("gate",)),
            data=self._data(top.get("data"), path.parent if path else Path()),
            path=path,
        )
        for key in ("gold", "positive"):
            by_question = getattr(config.columns, key)
            for name in by_question if asked and isinstance(by_question, dict) else ():
                if name not in asked:
                    message = f"{key}: there is no question {name!r}. {suggestion(name, asked)}"
                    self._add(("columns",), message)
        return config

    def _data(self, data: Any, folder: Path) -> Path | None:
        if not isinstance(data, str | Path | None):
            self._add((), "data must be the path of a file.")
        elif re.search(r"[\x00-\x1f]", str(data)):
            self._add((), "data: a backslash in the path was read as an escape. Write / for it.")
        elif data and (typed := str(data).strip().replace("\\", "/")):
            return Path(os.path.normpath(folder / os.path.expanduser(typed)))  # noqa: PTH111
        return None

    def _question(self, table: Any, keys: _Keys) -> tuple[Question, Tuning] | None:
        if isinstance(table, BaseModel):
            table = table.model_dump()
        if not isinstance(table, Mapping):
            self._add(keys, "must be a table with `type` and `instructions`.")
            return None
        wording_keys = dict.fromkeys(k for q in QUESTION_TYPES.values() for k in q.model_fields)
        wording = self._known(table, keys, [*wording_keys, *Tuning.model_fields])
        misspelt, before = len(wording) < len(table), len(self.problems)
        tuned = {key: wording.pop(key) for key in Tuning.model_fields if key in wording}
        for key, model in _TUNING_TABLES.items():
            if isinstance(tuned.get(key), Mapping):
                tuned[key] = self._model(model, tuned[key], (*keys, key))
        tuning = self._model(Tuning, tuned, keys)
        try:
            question = parse_question(wording, "")
        except InputError as error:
            if not (misspelt and re.search("no type|Field required", str(error))):
                self._add(keys, str(error).removeprefix(": "))
            return None
        if len(self.problems) > before:
            return None
        if tuning.threshold is not None and not isinstance(question, Noul):
            self._add(keys, "threshold: only a Noul has a threshold.")
        if tuning.calibrator and not tuning.calibrator.fits(len(question.labels)):
            self._add(keys, "calibrator: it is for other labels. Run `typevet calibrate`.")
        return question, tuning

    def _table(self, value: Any, keys: _Keys) -> Mapping[str, Any]:
        if isinstance(value, Mapping):
            return value
        self._add(keys, "must be a table." if keys else "the config must be a table.")
        return {}

    def _known(self, value: Any, keys: _Keys, known: Collection[str]) -> dict[str, Any]:
        table = self._table(value, keys)
        for key in table:
            if key not in known:
                self._add(keys, f"unknown key {key!r}. {_advice(str(key), known)}")
        return {key: item for key, item in table.items() if key in known}

    def _model[Model: BaseModel](self, model: type[Model], value: Any, keys: _Keys) -> Model:
        try:
            return model.model_validate(self._known(value, keys, model.model_fields))
        except ValidationError as error:
            self._add(keys, explain(error, model))
            return model.model_construct()


def _advice(key: str, known: Collection[str]) -> str:
    if _SECRET.fullmatch(key):
        return "A config never holds a key: keep it in a variable, and name that with --key-env."
    if key in _TOP_LEVEL:
        return "It belongs at the top of the file, above the first [table]."
    if key in SharedSettings.model_fields:
        return "It belongs under [judge]."
    if key in JudgeSettings.model_fields:
        return "Only a flag or a TYPEVET_ variable may choose that."
    return suggestion(key, known)
