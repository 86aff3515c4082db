"""A limit on calls in flight that halves when the server pushes back, and creeps up again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from typevet.errors import TransientError


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._cuts = 0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < int(self._limit))
            self._in_flight += 1
            cuts = self._cuts
        throttled = False
        try:
            yield
        except TransientError as error:
            throttled = error.throttled
            raise
        finally:
            with self._changed:
                self._in_flight -= 1
                if not throttled:
                    self._limit = min(self._ceiling, self._limit + 1 / self._limit)
                elif cuts == self._cuts:  # calls that left together count as one refusal
                    self._limit = max(1.0, self._limit / 2)
                    self._cuts += 1
                self._changed.notify(2)
