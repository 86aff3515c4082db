"""Putting the pieces of a screen together."""

from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import Measurement
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from typevet.receipts.findings import Finding

_WIDEST = 100
_GAP = 3
_STYLES = {"good": "bold green", "bad": "bold red", "unsure": "bold yellow"}


def stated(finding: Finding) -> Text:
    return Text.assemble((finding.claim, _STYLES[finding.tone]), " ", finding.evidence)


class Screen:
    """Paragraphs with a blank line between them, and no spaces left at the ends of lines."""

    def __init__(self, paragraphs: Iterable[Iterable[RenderableType]]) -> None:
        self._paragraphs = [Group(*parts) for parts in map(list, paragraphs) if parts]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        options = options.update_width(min(options.max_width, _WIDEST))
        for number, paragraph in enumerate(self._paragraphs):
            if number:
                yield Segment.line()
            for segments in console.render_lines(paragraph, options, pad=False):
                while segments and not segments[-1].text.strip():
                    segments.pop()
                yield from segments[:-1]
                yield from (Segment(last.text.rstrip(), last.style) for last in segments[-1:])
                yield Segment.line()


class Beside:
    """Two things next to each other, or one above the other in a narrow terminal."""

    def __init__(self, left: RenderableType, right: RenderableType) -> None:
        self._both = left, right

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        needed = sum(Measurement.get(console, options, part).maximum for part in self._both)
        if needed + _GAP > options.max_width:
            yield from (self._both[0], "", self._both[1])
        else:
            grid = Table.grid(padding=(0, _GAP))
            grid.add_row(*self._both)
            yield grid
