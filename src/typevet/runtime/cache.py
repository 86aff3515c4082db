"""Answers on disk, keyed by the exact request and the judge's identity."""

import sqlite3
import struct
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import orjson
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from typevet.backends.ports import Scored
from typevet.digests import digest_json
from typevet.errors import StorageError
from typevet.storage import cache_dir

_MIGRATIONS = (
    (
        "CREATE TABLE judges (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT UNIQUE NOT NULL,"
        " identity TEXT NOT NULL)",
        "CREATE TABLE answers (key BLOB PRIMARY KEY, judge INTEGER NOT NULL,"
        " stored INTEGER NOT NULL, logprobs BLOB NOT NULL, bounded BLOB NOT NULL) WITHOUT ROWID",
    ),
)
_KEYS_PER_QUERY = 900
_WAIT_SECONDS = 60


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and "locked" in str(error)


class AnswerCache:
    """Safe to share between threads, and between processes on one machine."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_dir()) / "answers.sqlite"
        self._lock = threading.Lock()
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, check_same_thread=False)
            self._migrate()

    def register(self, identity: Mapping[str, Any]) -> int:
        """The number under which this judge's answers are stored."""
        digest = digest_json(identity)
        with self._guarded(), self._db:
            find = "SELECT id FROM judges WHERE digest = ?"
            if not self._db.execute(find, (digest,)).fetchone():
                self._db.execute(
                    "INSERT OR IGNORE INTO judges (digest, identity) VALUES (?, ?)",
                    (digest, orjson.dumps(identity).decode()),
                )
            return int(self._db.execute(find, (digest,)).fetchone()[0])

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Scored]:
        found = {}
        with self._guarded():
            for some in batched(keys, _KEYS_PER_QUERY):
                marks = ",".join("?" * len(some))
                query = f"SELECT key, logprobs, bounded FROM answers WHERE key IN ({marks})"
                for key, packed, bounded in self._db.execute(query, some):
                    found[key] = Scored(
                        struct.unpack(f"<{len(packed) // 8}d", packed), tuple(bounded)
                    )
        return found

    def put(self, judge: int, answers: Mapping[bytes, Scored]) -> None:
        now = int(time.time())
        records = [
            (key, judge, now, struct.pack(f"<{len(s.logprobs)}d", *s.logprobs), bytes(s.bounded))
            for key, s in answers.items()
        ]
        with self._guarded(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", records)

    def close(self) -> None:
        with self._guarded():
            self._db.close()

    # SQLite does not wait when two processes switch a new file to WAL at the same moment.
    @retry(
        retry=retry_if_exception(_is_busy),
        wait=wait_random(0.01, 0.1),
        stop=stop_after_delay(_WAIT_SECONDS),
        reraise=True,
    )
    def _migrate(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > len(_MIGRATIONS):
                raise StorageError(f"{self.path} was written by a newer typevet. Upgrade typevet.")
            for number, statements in enumerate(_MIGRATIONS[version:], start=version + 1):
                for statement in statements:
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {number}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, struct.error, OSError) as error:
            raise StorageError(
                f"The answer cache {self.path} failed: {error}. Free some space or delete that "
                "file, set TYPEVET_CACHE_DIR to another folder, or pass --no-cache."
            ) from error
