"""A reliability diagram, small enough to stand beside the figures."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text

from typevet.metrics.scores import ECE_BINS, Floats, Ints, reliability

WIDTH = 26

_CELLS = 2 * ECE_BINS
_FEW_ROWS = 10
_AS_ASCII = str.maketrans("●○·│└─", "*o.|+-")


class ReliabilityPlot:
    """A point for each bin of ECE. A calibrated judge's points lie on the dotted diagonal."""

    def __init__(self, probabilities: Floats, gold: Ints, kind: str) -> None:
        bins = zip(*(part.tolist() for part in reliability(probabilities, gold, kind)), strict=True)
        self._points = [point for point in bins if point[0]]
        self._title, self._axis = (
            ("share true", "P(true)") if kind == "noul" else ("share right", "confidence")
        )

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(WIDTH, WIDTH)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        grid = [[" "] * _CELLS for _ in range(ECE_BINS)]
        for step in range(ECE_BINS):
            grid[step][2 * step + (step >= ECE_BINS // 2)] = "·"
        for rows, stated, share in self._points:
            up, across = _cell(share, ECE_BINS), _cell(stated, _CELLS)
            grid[up][2 * (across // 2) : 2 * (across // 2) + 2] = "  "
            grid[up][across] = "●" if rows >= _FEW_ROWS else "○"
        few = any(rows < _FEW_ROWS for rows, _, _ in self._points)
        marks = {ECE_BINS - 1: "1", 0: "0"}
        lines = [
            self._title + f"  ○ <{_FEW_ROWS} rows" * few,
            *(f"{marks.get(up, ' ')} │{''.join(grid[up])}" for up in reversed(range(ECE_BINS))),
            "  └" + "─" * _CELLS,
            f"   0{self._axis:^{_CELLS - 2}}1",
        ]
        drawn = "\n".join(line.rstrip() for line in lines)
        plot = Text(drawn.translate(_AS_ASCII) if options.ascii_only else drawn, no_wrap=True)
        plot.highlight_regex("[^●○]", "dim")
        plot.highlight_regex("[●○]", "cyan")
        yield plot


def _cell(share: float, cells: int) -> int:
    return min(int(share * cells), cells - 1)
