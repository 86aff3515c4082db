"""The one-screen result of a judgment."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from typevet.cli.screens.figures import (
    NAMES,
    figure,
    line,
    metrics_table,
    plain_table,
    rows_of,
    slice_table,
)
from typevet.cli.screens.layout import Beside, Screen, stated
from typevet.cli.screens.plot import ReliabilityPlot
from typevet.receipts.findings import Block, Finding, findings
from typevet.receipts.model import Receipt

_MOST_LABELS_LISTED = 12
_MOST_FAILED_IDS = 3
_NOTABLE_OFF_OPTION_MASS = 0.5


def judgment_screen(receipt: Receipt) -> Screen:
    return Screen(part for name in receipt.tables for part in _question(receipt, name))


def judge_name(receipt: Receipt) -> str:
    judge = receipt.judge
    if judge["model"] == judge["backend"]:
        return str(judge["model"])
    details = [judge["backend"], judge["format"], judge.get("precision")]
    details += [f"{judge['orders']} orders"] if "orders" in judge else []
    shown = dict.fromkeys(str(d) for d in details if d not in (None, "float32"))
    return f"{judge['model']} ({', '.join(shown)})"


def question_title(name: str, receipt: Receipt) -> Text:
    own = receipt.questions[name].get("per_row")
    return Text(line(f"Rows' own {name} questions" if own else name).plain, "bold")


def heading(name: str, rows: str, receipt: Receipt) -> Text:
    about = line(f"{rows}, {judge_name(receipt)}")
    return Text.assemble(question_title(name, receipt), ": ", about)


def _question(receipt: Receipt, name: str) -> Iterator[list[RenderableType]]:
    table, entry, block = receipt.tables[name], receipt.questions[name], receipt.metrics[name]
    split = receipt["selection"].get("split")
    yield [heading(name, rows_of(len(table)) + (f" of {split}" if split else ""), receipt)]

    if block["rows"]:
        counted = table.counted
        plot = ReliabilityPlot(receipt.deployed(name)[counted], table.gold[counted], entry["type"])
        yield [Beside(metrics_table(block), plot)]
    elif block["unlabelled"]:
        yield [_answers_given(receipt, name)]
    calibratable = not entry.get("per_row") and "calibrator" not in entry
    yield [*map(stated, [*_failures(block), *findings(block, calibratable=calibratable)])]
    yield [*map(Text, _remarks(block, entry))]
    for column, blocks in block.get("slices", {}).items():
        if blocks:
            yield [slice_table(column, blocks)]


def _answers_given(receipt: Receipt, name: str) -> RenderableType:
    rows = receipt.tables[name]
    answered = ~rows.failed
    pairs = zip(rows.labels[answered], receipt.chosen(name)[answered].tolist(), strict=True)
    counts = Counter(labels[chosen] for labels, chosen in pairs)
    listed = counts.most_common(_MOST_LABELS_LISTED)
    if others := len(counts) - len(listed):
        listed.append((f"({others} more)", counts.total() - sum(count for _, count in listed)))
    table = plain_table("Answer", "Rows", "Share")
    for label, count in listed:
        table.add_row(line(label), f"{count:,}", f"{count / counts.total():.1%}")
    return table


def _failures(block: Block) -> Iterator[Finding]:
    if block["errors"]:
        codes = ", ".join(f"{n:,} {line(code)}" for code, n in block["error_codes"].items())
        rest = f" The figures cover only the other {block['rows']:,}." if block["rows"] else ""
        yield Finding("bad", f"{rows_of(block['errors'])} could not be judged", f"({codes}).{rest}")


def _remarks(block: Block, entry: Block) -> Iterator[str]:
    if block["unlabelled"] and not block["rows"] + block["fitted"]:
        yield "No row has a gold label, so there are no figures. --predictions saves the answers."
    elif block["unlabelled"]:
        yield f"Left out for want of a gold label: {rows_of(block['unlabelled'])}."
    if block["fitted"]:
        seen = block["on_fitted_rows"]
        yield (
            f"Left out because the config was fitted on them: {rows_of(block['fitted'])} "
            f"(accuracy {figure(seen['accuracy'])}, Brier {figure(seen['brier'])})."
            + " Judge other rows for a fair figure."
            * (not block["rows"])
        )
    if block["rows"]:
        yield from _about_the_figures(block, entry)
    if block.get("flip_rate"):
        yield f"The option order changed the answer on {block['flip_rate']:.1%} of rows."
    if (mass := block.get("off_option_mass", {}).get("mean", 0)) > _NOTABLE_OFF_OPTION_MASS:
        yield f"The model put {mass:.0%} of its probability on none of the options, on average."
    if bounded := block.get("bounded_rows"):
        yield f"In {rows_of(bounded)} an unlikely option has only an upper bound."


def _about_the_figures(block: Block, entry: Block) -> Iterator[str]:
    if block["units"] < block["rows"]:
        yield f"Duplicates and groups count once in intervals: {rows_of(block['units'], 'unit')}."
    reasons: dict[str, list[str]] = {}
    for name, reason in block["undefined"].items():
        if name in NAMES:
            reasons.setdefault(reason, []).append(NAMES[name])
    for reason, names in reasons.items():
        yield f"{', '.join(names)}: undefined, because {line(reason)}."
    if raw := block.get("raw"):
        applied = ["the calibrator"] * ("calibrator" in entry)
        applied += [f"the threshold of {entry['threshold']:.3g}"] if "threshold" in entry else []
        before = f"accuracy {raw['accuracy']:.3f}, Brier {raw['brier']:.3f}, ECE {raw['ece']:.3f}"
        yield f"Without {' and '.join(applied)}: {before}."
    if "coverage" in block:
        yield (
            f"Abstaining below {entry['abstain_below']:.3g}, it answers {block['coverage']:.1%} "
            f"of rows, with accuracy {figure(block['answered_accuracy'])}."
        )


def failure_notes(receipt: Receipt) -> Iterator[str]:
    """For each reason code of a fresh run: some of its rows, and the first one's message."""
    for code, message in receipt.messages.items():
        failed = (table.record_ids[table.errors == code] for table in receipt.tables.values())
        ids = list(dict.fromkeys(record_id for some in failed for record_id in some))
        more = len(ids) - _MOST_FAILED_IDS
        named = ", ".join(ids[:_MOST_FAILED_IDS]) + f" and {more:,} more" * (more > 0)
        yield f"{code} ({named}): {message}" if ids else f"{code}: {message}"


def run_note(receipt: Receipt, seconds: float) -> str:
    run = receipt["run"]
    counts = f": {run['scored']:,} scored, {run['cached']:,} from the cache"
    return f"Took {seconds:.1f} s{counts if run['scored'] + run['cached'] else ''}."
