"""Matplotlib figures as inline SVG. They hold no user text, and take the page's colours."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from typevet.metrics.scores import Floats
from typevet.receipts.report.curves import Reliability, RiskCurve
from typevet.receipts.report.lineage import Lineage

# Stand-ins, which become the variables of style.css so that dark mode reaches the plots.
_COLOURS = {
    name: f"#01020{number}"
    for number, name in enumerate(("accent", "band", "muted", "line", "bad", "card", "good"))
}
_ACCENT, _BAND, _MUTED, _LINE, _BAD, _CARD, _GOOD = _COLOURS.values()
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "axes.edgecolor": _LINE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.labelcolor": _MUTED,
    "grid.color": _LINE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.8,
    "lines.markersize": 5.5,
    "text.color": _MUTED,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
}
_FAINT: dict[str, Any] = {"color": _MUTED, "lw": 1, "ms": 3, "alpha": 0.7}
_BADGE: dict[str, Any] = {"size": 8, "weight": "bold", "ha": "center", "va": "center_baseline"}
_FEWEST_ROWS_ON_THE_LINE = 5
_QUARTERS = (0, 0.25, 0.5, 0.75, 1)
_SHORT = StrMethodFormatter("{x:g}")


class Plotter:
    """Draws the plots of one page, whose element ids must differ from plot to plot."""

    def __init__(self) -> None:
        self._numbers = count()

    def reliability(self, curve: Reliability, other: Reliability | None, kind: str) -> Markup:
        stated, observed = (
            ("Stated P(true)", "Share that is true")
            if kind == "noul"
            else ("Stated confidence", "Share that is right")
        )
        with _drawing(stated, observed) as axes:
            # Past the outermost points, the band runs on parallel to the diagonal.
            across = np.r_[curve.stated[0] - 0.03, curve.stated, curve.stated[-1] + 0.03]
            low, high = (
                np.clip(across + np.pad(end - curve.stated, 1, "edge"), 0, 1)
                for end in (curve.low, curve.high)
            )
            axes.fill_between(across, low, high, color=_BAND, linewidth=0, zorder=0.4)
            axes.plot([0, 1], [0, 1], color=_MUTED, linewidth=0.9, dashes=(4, 3))
            if other is not None:
                axes.plot(*_steady(other), "o-", **_FAINT)
            axes.plot(*_steady(curve), color=_ACCENT)
            colours = np.array([_ACCENT] * len(curve.rows))
            colours[curve.outside] = _BAD
            sizes = 22 + 130 * curve.rows / curve.rows.max()
            points = curve.stated, curve.observed
            axes.scatter(*points, s=sizes, c=colours, edgecolors=_CARD, zorder=3, clip_on=False)
            axes.set(xlim=(0, 1), ylim=(-0.02, 1.02), xticks=_QUARTERS, yticks=_QUARTERS)
            axes.xaxis.set_major_formatter(_SHORT)
            axes.yaxis.set_major_formatter(_SHORT)
            return self._svg(axes, "Reliability diagram")

    def risk(self, curve: RiskCurve, other: RiskCurve | None, marked: int | None) -> Markup:
        with _drawing("Share of rows answered, surest first", "Error among them") as axes:
            if other is not None:
                axes.plot(*other.thinned(), "o-", markevery=[-1], **_FAINT)
            coverage, risk = curve.thinned()
            axes.plot(coverage, risk, color=_ACCENT)
            axes.plot(coverage[-1], risk[-1], "o", color=_ACCENT, clip_on=False)
            if marked is not None:
                point = curve.coverage[marked], curve.risk[marked]
                axes.plot(*point, "D", color=_GOOD, mec=_CARD, ms=8, clip_on=False)
            # The first few rows swing widely, and would flatten the rest.
            settled = [c.risk[c.coverage >= 0.05].max() for c in (curve, other) if c is not None]
            top = min(1.02, max(*settled, 0.02) * 1.15)
            axes.set(xlim=(0, 1), ylim=(-0.02 * top, top), xticks=_QUARTERS)
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
            axes.yaxis.set_major_formatter(lambda share, _: f"{round(share * 100, 2):g}%")
            return self._svg(axes, "Risk against coverage")

    def search(self, lineage: Lineage) -> Markup:
        with _drawing("Rows judged", "Reward on validation", width=4.6) as axes:
            rows = [step.judged_rows for step in lineage.steps]
            scores = [step.score for step in lineage.steps]
            ahead = [*rows, lineage.judged_rows], [*scores, scores[-1]]
            axes.step(*ahead, where="post", color=_ACCENT)
            spread = max(max(scores) - min(scores), 0.02)
            bottom, top = min(scores) - 0.45 * spread, max(scores) + 0.2 * spread
            top = max([top, *(score + 0.05 * spread for _, score in lineage.losers)])
            if lineage.losers:
                spent, lost = np.array(lineage.losers).T
                for marker, which in (("o", lost >= bottom), ("v", lost < bottom)):
                    shown = spent[which], lost[which].clip(bottom, top)
                    axes.plot(*shown, marker, color=_MUTED, ms=3.5, alpha=0.55, clip_on=False)
            for step in lineage.steps:
                point, colour = (step.judged_rows, step.score), _GOOD if step.final else _ACCENT
                axes.plot(*point, "o", color=colour, mec=_CARD, ms=14, clip_on=False, zorder=4)
                axes.text(*point, str(step.number), color=_CARD, zorder=5, **_BADGE)
            axes.set(xlim=(0, max(lineage.judged_rows, 1) * 1.03), ylim=(bottom, top))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            return self._svg(axes, "Reward against rows judged")

    def _svg(self, axes: Axes, title: str) -> Markup:
        drawn = io.StringIO()
        with mpl.rc_context({"svg.hashsalt": str(next(self._numbers))}):
            cast(Figure, axes.figure).savefig(drawn, format="svg", transparent=True)
        document = drawn.getvalue()
        box = re.findall(r'viewBox="[^"]+"', document)[0]
        body = document.split("</metadata>")[1]
        body = re.sub(r'(?<=<g) id="[^"]+"|font-family: [^;]+; |<style.*?</style>', "", body)
        for name, colour in _COLOURS.items():
            body = body.replace(colour, f"var(--{name})")
        body = " ".join(body.split())
        return Markup(f'<svg class="plot" role="img" aria-label="{title}" {box}>{body}')


def _steady(curve: Reliability) -> tuple[Floats, Floats]:
    """The points worth joining: a bin of a few rows would send the line across the plot."""
    enough = curve.rows >= _FEWEST_ROWS_ON_THE_LINE
    return curve.stated[enough], curve.observed[enough]


@contextmanager
def _drawing(across: str, up: str, width: float = 3.9) -> Iterator[Axes]:
    """With fixed margins, since a fitted layout draws everything twice, and none of the user's
    own Matplotlib settings."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        left, height = 0.62 / width, 3.3
        axes = Figure((width, height)).add_axes((left, 0.145, 1 - left - 0.2 / width, 0.82))
        axes.set(xlabel=across, ylabel=up)
        yield axes
