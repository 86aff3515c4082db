"""What a receipt's header says about the questions and the run."""

from datetime import UTC, datetime
from typing import Any

from typevet.config.model import Config
from typevet.digests import digest_json
from typevet.prompts.text_parts import TextParts
from typevet.questions.parts import question_contents
from typevet.receipts.measuring import TUNED_KEYS
from typevet.runtime.judge import Judge

_DECIDE_THE_JUDGE = {"backend", "model", "revision", "url", "format", "orders", "precision"}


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


def judge_table_digest(config: Config) -> str:
    """Tells whether `[judge]` moved when the judge itself is out of reach."""
    return digest_json(config.judge.model_dump(include=_DECIDE_THE_JUDGE, exclude_defaults=True))


def run_block(judge: Judge, seconds: float, usage: dict[str, int]) -> dict[str, Any]:
    """All that may differ between two runs of the same inputs. It stays outside the seal."""
    table = judge.config.judge
    by_config = all(getattr(judge.settings, k) == getattr(table, k) for k in _DECIDE_THE_JUDGE)
    return {
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "seconds": round(seconds, 2),
        **usage,
        "judge_table": judge_table_digest(judge.config),
        "judge_from_config": by_config,
    }
