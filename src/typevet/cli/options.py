"""The flags that several commands share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from typevet.errors import InputError

if TYPE_CHECKING:
    from typevet.config.model import Config

RowsArgument = Annotated[
    Path | None,
    Argument(
        metavar="[ROWS]", help="A file of rows, or - for standard input. Default: the config's."
    ),
]
ConfigOption = Annotated[
    Path | None, Option("--config", "-c", help="Default: beside the rows, or in . or ./configs.")
]
QuestionOption = Annotated[
    str | None, Option("--question", help="Which question, when the config has several.")
]
ReceiptOption = Annotated[
    Path | None, Option("--output", "-o", help="Where the receipt goes. Default: a new file.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]


@dataclass(frozen=True)
class JudgeFlags:
    backend: Annotated[
        str | None,
        Option(help="embedded, transformers, llama-cpp, vllm, openai, systemone or recorded."),
    ] = None
    model: Annotated[str | None, Option(help="A hub name, a folder, or a served model.")] = None
    revision: Annotated[str | None, Option(help="The hub revision of the model.")] = None
    url: Annotated[list[str] | None, Option(help="The server. Repeat it for replicas.")] = None
    key_env: Annotated[
        str | None, Option(metavar="NAME", help="The variable that holds the server's key.")
    ] = None
    format: Annotated[str | None, Option(help="controls-v1, letters-v1 or classifier-v1.")] = None
    orders: Annotated[int | None, Option(help="Average over this many option orders.")] = None
    precision: Annotated[
        str | None, Option(help="float32 (default), bfloat16, float16 or int8: each its own judge.")
    ] = None
    device: Annotated[str | None, Option(help="auto, cpu, cuda or mps.")] = None
    concurrency: Annotated[int | None, Option(help="The most calls in flight.")] = None
    timeout: Annotated[float | None, Option(help="Seconds to wait for one call.")] = None
    gym: Annotated[bool, Option("--gym", help="The server is a NeMo Gym model server.")] = False
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on the actors of this Ray cluster.")
    ] = None
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor store answers.")] = False

    def settings(self) -> dict[str, Any]:
        """Keyword arguments for `Judge`."""
        chosen = vars(self) | {"cache": False if self.no_cache else None, "gym": self.gym or None}
        return {
            key: value for key, value in chosen.items() if key != "no_cache" and value is not None
        }


@dataclass(frozen=True)
class ColumnFlags:
    state_column: Annotated[
        list[str] | None, Option(help="The column to judge. Repeat it to judge several as one.")
    ] = None
    gold_column: Annotated[str | None, Option(help="The column of labels.")] = None
    id_column: Annotated[str | None, Option(help="The column of row ids.")] = None
    split_column: Annotated[str | None, Option(help="The column of split names.")] = None
    group_column: Annotated[str | None, Option(help="Rows equal in it share a split.")] = None
    positive: Annotated[str | None, Option(help="The label that means yes.")] = None
    encoding: Annotated[str | None, Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None

    def chosen(self) -> dict[str, Any]:
        """Fields of `Columns`."""
        given = {key: value for key, value in vars(self).items() if value not in (None, [])}
        return {key.removesuffix("_column"): value for key, value in given.items()}


def flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each `JudgeFlags` or `ColumnFlags` parameter as flags."""
    signature = inspect.signature(command)
    groups = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if parameter.annotation in (JudgeFlags, ColumnFlags)
    }
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p for name, p in signature.parameters.items() if name not in groups] + [
        inspect.Parameter(flag.name, keyword, default=flag.default, annotation=flag.type)
        for group in groups.values()
        for flag in fields(group)
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        gathered = {
            name: group(**{flag.name: given.pop(flag.name) for flag in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **gathered)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def config_and_rows(
    config_path: Path | None, rows: Path | None, columns: ColumnFlags
) -> tuple["Config", Path]:
    """The config with the column flags applied, and the rows to read. Says which config."""
    from typevet.cli.output import note
    from typevet.config.reading import load_config

    config = load_config(config_path, rows)
    if config.path:
        note(f"Using {config.path}")
    rows = rows or config.data
    if rows is None:
        raise InputError("Name a file of rows, or set `data` in a config.")
    merged = config.columns.model_validate(config.columns.model_dump() | columns.chosen())
    return replace(config, columns=merged), rows
