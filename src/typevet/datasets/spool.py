"""Rows wait in a private temporary file, so that memory does not follow their text."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from typevet.errors import InputError, StorageError

_KEPT_IN_MEMORY = 16 << 20
_BATCH_ITEMS = 256
_BATCH_BYTES = 4 << 20


class Spool:
    """Filled once, then read any number of times, by several readers at once."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self._sizes: list[int] = []
        self._batch: list[Any] = []
        self._room = 1

    def add(self, item: Any) -> None:
        self._batch.append(item)
        if len(self._batch) >= self._room:
            self.flush()

    def flush(self) -> None:
        try:
            packed = pickle.dumps(self._batch, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"A row holds something that is not data: {error}.") from None
        try:
            self._file.write(packed)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Cannot keep the rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error
        self._sizes.append(len(packed))
        fitting = _BATCH_BYTES * len(self._batch) // len(packed)
        self._room = max(1, min(fitting, 2 * self._room, _BATCH_ITEMS))
        self._batch = []

    def __iter__(self) -> Iterator[Any]:
        start = 0
        for size in self._sizes:
            with self._lock:
                self._file.seek(start)
                packed = self._file.read(size)
            start += size
            yield from pickle.loads(packed)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries once more to write to a full disk
        file.close()
