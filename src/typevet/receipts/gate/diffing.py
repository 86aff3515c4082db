"""Two receipts in, a verdict out: what `typevet receipt diff` does."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from typevet.backends.fingerprints import SAME_SERVER
from typevet.config.model import Config
from typevet.config.reading import ConfigLike, load_config
from typevet.prompts.text_parts import OPTION_LINES
from typevet.receipts.files import load_receipt
from typevet.receipts.gate.changes import find_changes
from typevet.receipts.gate.comparing import Comparison, metrics_of
from typevet.receipts.gate.result import Diff, Problem, QuestionDiff, Verdict, worst
from typevet.receipts.gate.rules import (
    DEFAULT_MARGINS,
    METRICS,
    Rules,
    abstention_alarms,
    read_rules,
)
from typevet.receipts.gate.words import counted, listed
from typevet.receipts.measuring import IMPROVED
from typevet.receipts.model import EVOLUTION, Receipt
from typevet.receipts.verify import verify

type ReceiptLike = Receipt | str | Path


def diff_receipts(
    base: ReceiptLike,
    new: ReceiptLike,
    config: ConfigLike | None = None,
    *,
    margins: Mapping[str, Any] | None = None,
    floors: Mapping[str, Any] | None = None,
    accept_inconclusive: bool | None = None,
) -> Diff:
    """Whether `new` is worse than `base`.

    `margins` and `floors` are by metric, or by `question.metric`, and beat the config's `[gate]`.
    Receipts that cannot be compared give a diff that has not passed; bad usage raises.
    """
    config = load_config(config)
    chosen = {"margins": margins, "floors": floors, "accept_inconclusive": accept_inconclusive}
    rules = read_rules(config.gate, chosen)
    (base, base_source), (new, new_source) = _opened(base), _opened(new)

    problems = list(_refusals(base, new))
    trusted = not any(problem.code == "edited" for problem in problems)
    questions: dict[str, QuestionDiff] = {}
    if not problems:
        flags = read_rules(chosen)
        _require_used(config, flags, base, new)
        comparisons = [
            _comparison(base, new, name, rules) for name in _owed(base, new, flags.questions())
        ]
        sharers = sum(len(comparison.margins) for comparison in comparisons)
        for comparison in comparisons:
            questions[comparison.name], found = comparison.run(sharers)
            problems += found

    verdict = worst([*(p.verdict for p in problems), *(q.verdict for q in questions.values())])
    accepted = verdict == Verdict.INCONCLUSIVE and rules.accept_inconclusive
    needs = [check.rows_needed or 0 for q in questions.values() for check in q.checks]
    rows_needed = (max(needs) or None) if verdict == Verdict.INCONCLUSIVE else None
    return Diff(
        verdict=verdict,
        summary=_summary(verdict, accepted, rows_needed, problems, questions),
        accepted=accepted,
        rows_needed=rows_needed,
        base=base_source,
        new=new_source,
        problems=problems,
        notes=list(_notes(base, new, rules, questions)) if questions else [],
        changes=list(find_changes(base, new, questions)) if trusted else [],
        questions=questions,
    )


def _opened(given: ReceiptLike) -> tuple[Receipt, dict[str, Any]]:
    receipt = given if isinstance(given, Receipt) else load_receipt(given)
    # A file's name need not be valid Unicode.
    path = None if receipt is given else str(given).encode(errors="backslashreplace").decode()
    return receipt, {"path": path, "kind": receipt.kind, "digest": receipt.digest}


def _refusals(base: Receipt, new: Receipt) -> Iterator[Problem]:
    for side, receipt in (("base", base), ("new", new)):
        if faults := verify(receipt):
            message = f"The {side} receipt fails `receipt verify`. {faults[0]} Judge again."
            yield Problem("edited", Verdict.INCOMPARABLE, message)
    if base.tables.keys().isdisjoint(new.tables):
        message = (
            f"The receipts share no question: the base has {listed(base.tables)}, and the new "
            f"one has {listed(new.tables)}."
        )
        yield Problem("no_shared_question", Verdict.INCOMPARABLE, message)


def _require_used(config: Config, chosen: Rules, base: Receipt, new: Receipt) -> None:
    """A config may also speak of its own questions that these receipts lack."""
    held = {name: metrics_of(name, new, base) for name in base.tables | new.tables}
    chosen.require_used(held)
    read_rules(config.gate).require_used(dict.fromkeys(config.questions, METRICS) | held)


def _owed(base: Receipt, new: Receipt, named: list[str]) -> list[str]:
    """An evolution is of one question. It owes the others only if their answers may have moved."""
    if new.kind == EVOLUTION and base.has_judge_of(new, SAME_SERVER):
        reworded = any(change.kind == "wording" for change in find_changes(base, new, {}))
        if new.judge["format"] in OPTION_LINES or not reworded:
            return list(dict.fromkeys([*new.tables, *named]))
    return list(base.tables | new.tables)


def _comparison(base: Receipt, new: Receipt, name: str, rules: Rules) -> Comparison:
    metrics = metrics_of(name, new, base)
    floors = rules.floors.for_question(name, metrics)
    if name not in base.tables or name not in new.tables:
        return Comparison(base, new, name, {}, floors)
    asked = rules.margins.for_question(name, metrics)
    alarms = abstention_alarms(base.questions[name], new.questions[name])
    margins = DEFAULT_MARGINS | alarms | asked
    return Comparison(base, new, name, margins, floors, alarms.keys() - asked.keys())


def _notes(
    base: Receipt, new: Receipt, rules: Rules, questions: Mapping[str, QuestionDiff]
) -> Iterator[str]:
    for side, receipt in (("base", base), ("new", new)):
        if receipt.kind == EVOLUTION:
            kept = "evolved" if receipt["verdict"] == IMPROVED else "seed"
            yield (
                f"The {side} receipt is an evolution. It stands for the wording that it kept, "
                f"the {kept} one, on its held-out rows."
            )
    if base.has_judge_of(new) and not base.has_judge_of(new, SAME_SERVER):
        yield "The judge's fingerprint moved a little, as on other hardware or a near checkpoint."
    if skipped := [name for name in (*base.tables, *rules.questions()) if name not in questions]:
        yield f"Not gated, since the new receipt does not cover it: {listed(sorted({*skipped}))}."
    if added := [name for name in questions if name not in base.tables]:
        yield f"Held to floors only, since the base does not cover it: {listed(added)}."


def _summary(
    verdict: Verdict,
    accepted: bool,
    rows_needed: int | None,
    problems: list[Problem],
    questions: Mapping[str, QuestionDiff],
) -> str:
    head = verdict.capitalize() + (", and accepted" if accepted else "")
    if verdict == Verdict.PASS:
        compared = [q.rows["compared"] for q in questions.values() if q.rows]
        rows = counted(sum(compared), "paired row" if len(compared) == 1 else "paired answer")
        return f"{head}: within every limit on {rows}."
    reasons = [(p.question, p.message) for p in problems if p.verdict == verdict] or [
        (name, check.message)
        for name, question in questions.items()
        for check in sorted(question.checks, key=lambda check: -(check.rows_needed or 0))
        if check.verdict == verdict
    ]
    name, reason = reasons[0]
    sentences = [f"{head} ({name}): {reason}" if name else f"{head}: {reason}"]
    if len(reasons) > 1:
        sentences.append(f"Also {counted(len(reasons) - 1, 'other reason')}.")
    if rows_needed:
        sentences.append(f"About {rows_needed:,} rows like these would settle it.")
    return " ".join(sentences)
