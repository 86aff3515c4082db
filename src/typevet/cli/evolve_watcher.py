"""The live progress of `typevet evolve`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from typevet.cli.output import note, progress_bar
from typevet.evolution.watching import Watcher
from typevet.runtime.runner import Progress


class TerminalWatcher(Watcher):
    def __init__(self) -> None:
        self._rewards: list[float] = []

    def note(self, text: str) -> None:
        note(text)

    def best(self, reward: float) -> None:
        self._rewards.append(reward)

    @contextmanager
    def searching(self, budget: int) -> Iterator[Progress]:
        left = float(budget)
        with progress_bar("Judging the seed", budget) as advance:

            def progress(rows: float) -> None:
                nonlocal left
                left -= rows
                advance(rows, self._label(left) if self._rewards else None)

            yield progress

    def proving(self, rows: int) -> AbstractContextManager[Progress]:
        return progress_bar("Judging held-out rows", rows)

    def _label(self, left: float) -> str:
        seed, best = self._rewards[0], self._rewards[-1]
        return f"Best {best:.3f} (seed {seed:.3f}), {left:,.0f} rows left"
