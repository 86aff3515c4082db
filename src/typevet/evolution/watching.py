"""How a run tells its caller what it is doing."""

import logging
from contextlib import AbstractContextManager, nullcontext

from typevet.runtime.runner import Progress


class Watcher:
    """Logs notes and shows no progress. Override what you want to see."""

    def note(self, text: str) -> None:
        logging.getLogger("typevet").warning(text)

    def best(self, reward: float) -> None:
        """The validation reward of the seed, and then of each new leader."""

    def searching(self, budget: int) -> AbstractContextManager[Progress | None]:
        return nullcontext()

    def proving(self, rows: int) -> AbstractContextManager[Progress | None]:
        return nullcontext()
