"""Threads that empty a queue, and stop together."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextvars import copy_context

_GRACE_SECONDS = 10.0


def work_through[Job](
    waiting: deque[Job], do: Callable[[Job], object], workers: int, stop: threading.Event
) -> None:
    """The first error, or an interrupt, sets `stop` and is raised here."""
    errors: list[BaseException] = []
    finished = threading.Semaphore(0)

    def work() -> None:
        try:
            while not stop.is_set():
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                do(job)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            finished.release()

    # Daemons, so that a call that hangs cannot keep an interrupted process alive.
    threads = [
        threading.Thread(target=copy_context().run, args=[work], daemon=True)
        for _ in range(min(workers, len(waiting)))
    ]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            finished.acquire()
            if errors:
                raise errors[0]
    finally:
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:  # calls in flight are paid for, so let them reach the cache
            if thread.is_alive():
                thread.join(max(0.0, deadline - time.monotonic()))
