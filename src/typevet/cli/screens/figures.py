"""Metrics blocks as tables."""

from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Column, Table
from rich.text import Text

from typevet.cli.output import printable
from typevet.receipts.findings import Block

NAMES = {
    "accuracy": "Accuracy",
    "brier": "Brier",
    "ece": "ECE",
    "kappa": "Kappa",
    "log_loss": "Log loss",
    "macro_f1": "Macro F1",
    "auroc": "AUROC",
    "mae": "MAE",
    "rps": "RPS",
    "weighted_kappa": "Weighted kappa",
}
_BY_CHANCE = {"kappa": 0.0, "weighted_kappa": 0.0, "auroc": 0.5}
_YARDSTICKS = {"accuracy": "base_rate_accuracy", "brier": "base_rate_brier"}
_WIDTH_OF_NAMES = 14
_WIDTH_WITH_INTERVAL = 24
_WIDTH_OF_FIGURE = 12


def line(text: object) -> Text:
    """A user's name or label, on one line and unable to act on the terminal."""
    return Text(" ".join(printable(text).split()))


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.3f}"


def rows_of(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain_table(*headers: str | Text) -> Table:
    """Names on the left, figures on the right. What does not fit wraps and is never cut."""
    first, *others = headers
    return Table(
        Column(first, overflow="fold"),
        *(Column(header, justify="right", overflow="fold") for header in others),
        box=None,
        pad_edge=False,
        header_style="dim",
    )


def metrics_table(block: Block) -> Table:
    """One judge: each figure, its interval, and what guessing would score."""
    table = plain_table("", "Judge", "95% interval", "Guessing")
    for name in filter(block.__contains__, NAMES):
        guessed = block[_YARDSTICKS[name]] if name in _YARDSTICKS else _BY_CHANCE.get(name)
        table.add_row(
            NAMES[name],
            Text(figure(block[name]), "bold"),
            " to ".join(map(figure, block["intervals"].get(name, ()))),
            "" if guessed is None or block[name] is None else figure(guessed),
        )
    return table


def slice_table(column: str, blocks: Mapping[str, Block]) -> Table:
    table = plain_table(line(f"By {column}"), "Rows", "Accuracy", "95% interval", "Brier", "ECE")
    for value, block in sorted(blocks.items(), key=lambda item: -item[1]["brier"]):
        table.add_row(
            line(value or "(none)"),
            f"{block['rows']:,}",
            figure(block["accuracy"]),
            " to ".join(map(figure, block["intervals"].get("accuracy", ()))),
            figure(block["brier"]),
            figure(block["ece"]),
        )
    return table


class SideBySide:
    """A column for each named block. Intervals go when room is short; then columns wrap around."""

    def __init__(self, blocks: Mapping[str, Block]) -> None:
        self._blocks = blocks

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room, titles = options.max_width - _WIDTH_OF_NAMES, list(self._blocks)
        intervals = len(titles) * _WIDTH_WITH_INTERVAL <= room
        fit = max(1, room // _WIDTH_OF_FIGURE)
        for start in range(0, len(titles), fit):
            if start:
                yield ""
            yield self._table(titles[start : start + fit], intervals)

    def _table(self, titles: Sequence[str], intervals: bool) -> Table:
        blocks = [self._blocks[title] for title in titles]
        table = plain_table("", *map(line, titles))
        table.columns[0].no_wrap = True

        def add(name: str, cells: Iterable[str | Text]) -> None:
            table.add_row(name, *cells)

        add("Rows", (f"{block['rows']:,}" for block in blocks))
        if any(block.get("errors") for block in blocks):
            add("Failed rows", (Text(f"{block.get('errors', 0):,}", "red") for block in blocks))
        for name, title in NAMES.items():
            if any(name in block for block in blocks):
                add(title, (_cell(block, name, intervals) for block in blocks))
        add("Guessing Brier", (figure(block["base_rate_brier"]) for block in blocks))
        add("ECE floor", (figure(block["ece_noise_floor"]) for block in blocks))
        return table


def _cell(block: Block, name: str, intervals: bool) -> Text:
    cell = Text(figure(block.get(name)))
    if intervals and name in block["intervals"]:
        cell.append(f" ({', '.join(map(figure, block['intervals'][name]))})", "dim")
    return cell
