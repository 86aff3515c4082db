"""What a receipt's header says about the questions and the run."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from typevet.backends.settings import SharedSettings
from typevet.config.model import Config
from typevet.digests import digest_json
from typevet.prompts.text_parts import TextParts
from typevet.questions.parts import question_contents
from typevet.receipts.measuring import TUNED_KEYS
from typevet.runtime.judge import Judge

_DECIDE_THE_JUDGE = ("backend", "model", "revision", "url", "format", "orders", "precision")
_MARK_DIGITS = 12


def question_entry(judge: Judge, name: str) -> dict[str, Any]:
    return config_entry(judge.config, name, judge.text_parts[name])


def config_entry(config: Config, name: str, parts: TextParts) -> dict[str, Any]:
    """A name that the config lacks is a type, under which rows' own questions are reported."""
    templates = {"templates": parts.chosen(), "text_parts": parts.receipt()}
    if name not in config.questions:
        return {"type": name, "per_row": True, **templates}
    question = config.questions[name]
    entry = {
        "type": question.type,
        "labels": list(question.labels),
        "parts": question_contents(question),
        **templates,
        **config.tuning(name).model_dump(include=set(TUNED_KEYS), exclude_none=True),
    }
    digest_json(entry)  # what cannot be sealed is refused now, and not after the scoring
    return entry


def run_block(
    judge: Judge, seconds: float, usage: dict[str, int], rows_file: Path | None
) -> dict[str, Any]:
    """All that may differ between two runs of the same inputs. It stays outside the seal."""
    return {
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "seconds": round(seconds, 2),
        **usage,
        "rows_file": rows_file and rows_file.name.encode(errors="replace").decode(),
        "settings": _marks(judge.settings, exclude_defaults=True),
        "config_settings": _marks(judge.config.judge, exclude_defaults=True),
        **state_order(judge.config),
    }


def state_order(config: Config) -> dict[str, str]:
    """The judge reads several state columns in the config's order, which no state digest holds."""
    columns = list(config.columns.state)
    return {"state_order": digest_json(columns)[-_MARK_DIGITS:]} if len(columns) > 1 else {}


def moved_settings(
    config: Config, identity: Mapping[str, Any], run: Mapping[str, Any]
) -> Iterator[str]:
    """The keys of `[judge]` that now ask for another judge than a receipt's.

    A key that the config never set was left to flags. A URL that a flag overrode has not moved,
    since one model may be served from anywhere.
    """
    used, configured = (run.get(key) or {} for key in ("settings", "config_settings"))
    for key, mark in _marks(config.judge, exclude_unset=True).items():
        value = getattr(config.judge, key)
        by_default = key not in used and value == SharedSettings.model_fields[key].default
        overridden = key == "url" and mark == configured.get(key)
        if not (mark == used.get(key) or value == identity.get(key) or by_default or overridden):
            yield key
    for key in _DECIDE_THE_JUDGE:
        if key in configured.keys() - config.judge.model_fields_set:
            yield key


def _marks(settings: SharedSettings, **leave_out: Any) -> dict[str, str]:
    """Digests, because a URL names a host and a model may be a path."""
    chosen = settings.model_dump(include=set(_DECIDE_THE_JUDGE), **leave_out)
    return {key: digest_json(value)[-_MARK_DIGITS:] for key, value in chosen.items()}
