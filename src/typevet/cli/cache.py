"""`typevet cache`: show, prune or clear the answer cache."""

from contextlib import closing
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from typevet.cli.options import JsonOption
from typevet.errors import InputError, suggestion

if TYPE_CHECKING:
    from typevet.runtime.cache import AnswerCache

_DEFAULT_DAYS = 30


class Action(StrEnum):
    show = "show"
    prune = "prune"
    clear = "clear"


def command(
    action: Annotated[
        Action, Argument(help="prune removes some answers; clear removes all, and mends damage.")
    ] = Action.show,
    days: Annotated[
        int | None,
        Option(min=0, max=100_000, help="Prune answers this old. Default: 30, or 0 with --model."),
    ] = None,
    model: Annotated[str | None, Option(help="Prune this model's answers only.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show, prune or clear the answers that are kept between runs."""
    from typevet.cli.output import note
    from typevet.runtime.cache import AnswerCache, clear_cache

    if action is not Action.prune and (days, model) != (None, None):
        raise InputError("--days and --model go with `typevet cache prune`.")
    if action is Action.clear:
        clear_cache()
        note("Removed all answers and unfinished searches.")
    with closing(AnswerCache()) as cache:
        if action is Action.prune:
            note(f"Removed {_prune(cache, days, model):,} answers.")
        _show(cache, as_json)


def _prune(cache: "AnswerCache", days: int | None, model: str | None) -> int:
    if model is None:
        return cache.prune(_DEFAULT_DAYS if days is None else days)
    models = sorted({str(judge.identity.get("model")) for judge in cache.judges()})
    if models and model not in models:
        raise InputError(f"The cache has no answer of {model!r}. {suggestion(model, models)}")
    return cache.prune(days or 0, model)


def _show(cache: "AnswerCache", as_json: bool) -> None:
    import json
    from dataclasses import asdict

    from typevet.cli.output import printable

    judges, size = cache.judges(), _size(cache.path)
    answers = sum(judge.answers for judge in judges)
    if as_json:
        listed = [asdict(judge) for judge in judges]
        facts = {"path": str(cache.path), "bytes": size, "answers": answers, "judges": listed}
        print(json.dumps(facts, indent=2))
        return
    print(printable(f"{cache.path}: {answers:,} answers, {size / 1e6:,.1f} MB"))
    if judges:
        print(f"\n{'Answers':>11}  Last added  Judge")
    for judge in judges:
        name = " ".join(str(judge.identity.get(key, "")) for key in ("backend", "model"))
        day = date.fromtimestamp(judge.last_stored)
        print(printable(f"{judge.answers:>11,}  {day}  {name}"))


def _size(path: Path) -> int:
    files = (path, path.with_name(f"{path.name}-wal"))
    return sum(file.stat().st_size for file in files if file.exists())
