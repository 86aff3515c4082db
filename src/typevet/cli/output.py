"""Results go to stdout, notes and progress to stderr. Users' text stays text in both."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LOG_LINES = 15


def printable(text: object) -> str:
    """With escape sequences and direction overrides spelt out, so they cannot act."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> Console:
    """Reads no markup or emoji codes in strings: style with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def note(text: str, style: str | None = None) -> None:
    console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def print_bytes(chunks: Iterable[bytes]) -> None:
    """For programs to read, so whatever the terminal's encoding is."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(chunks)


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount, label=None)`: a bar on a terminal, an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _log_progress(label, total)
        return
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
    )
    task = bar.add_task(printable(label), total=total)

    def advance(amount: float, label: str | None = None) -> None:
        bar.update(task, advance=amount, description=label and printable(label))
        if amount:  # any sooner, and it would hide the bar of a model's download
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()


def _log_progress(first_label: str, total: float | None) -> Callable[..., None]:
    done, shown, last, lock = 0.0, first_label, time.monotonic(), threading.Lock()

    def advance(amount: float, label: str | None = None) -> None:
        nonlocal done, shown, last
        with lock:
            done, shown = done + amount, label or shown
            if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
                last = time.monotonic()
                note(f"{shown}: {done:,.0f}" + (f" of {total:,.0f}" if total else ""))

    return advance
