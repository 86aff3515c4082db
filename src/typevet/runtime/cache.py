"""Answers on disk, keyed by the exact request and the judge's identity."""

import shutil
import sqlite3
import struct
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import batched
from math import inf
from pathlib import Path
from typing import Any
from zlib import crc32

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
        " stored INTEGER NOT NULL, logprobs BLOB NOT NULL, bounded BLOB NOT NULL,"
        " checksum INTEGER NOT NULL) WITHOUT ROWID",
    ),
)
_FILE = "answers.db"
_KEYS_PER_QUERY = 900
_WAIT_SECONDS = 60
_NOT_THE_FILES_FAULT = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "NOMEM", "PERM", "READONLY")
}


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and "locked" in str(error)


@dataclass(frozen=True)
class CachedJudge:
    identity: dict[str, Any]
    answers: int
    last_stored: int
    """Seconds since 1970."""


class AnswerCache:
    """Safe to share between threads, and between processes on one machine."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_dir()) / _FILE
        self._lock = threading.Lock()
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, check_same_thread=False)
            try:
                self._migrate()
            except BaseException:
                self._db.close()
                raise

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
                query = "SELECT key, logprobs, bounded, checksum FROM answers WHERE key IN ({})"
                marks = ",".join("?" * len(some))
                for key, packed, bounded, checksum in self._db.execute(query.format(marks), some):
                    # SQLite checks its own structure, but not the bytes that it holds.
                    if crc32(key + packed + bounded) != checksum:
                        raise sqlite3.DatabaseError("an answer fails its checksum")
                    found[key] = Scored(
                        struct.unpack(f"<{len(packed) // 8}d", packed), tuple(bounded)
                    )
        return found

    def put(self, judge: int, answers: Mapping[bytes, Scored]) -> None:
        now, records = int(time.time()), []
        for key, scored in answers.items():
            packed = struct.pack(f"<{len(scored.logprobs)}d", *scored.logprobs)
            bounded = bytes(scored.bounded)
            records.append((key, judge, now, packed, bounded, crc32(key + packed + bounded)))
        with self._guarded(), self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", records
            )

    def judges(self) -> list[CachedJudge]:
        """Those that have answers here, the most recent first."""
        query = (
            "SELECT identity, answers, last FROM judges JOIN (SELECT judge, count(*) AS answers,"
            " max(stored) AS last FROM answers GROUP BY judge) ON judge = id ORDER BY last DESC, id"
        )
        with self._guarded():
            found = self._db.execute(query).fetchall()
            return [CachedJudge(orjson.loads(identity), *facts) for identity, *facts in found]

    def prune(self, days: float = 0, model: str | None = None) -> int:
        """Remove the answers stored `days` ago or earlier, of one model or all. Says how many."""
        statement = (
            "DELETE FROM answers WHERE stored <= :before AND (:model IS NULL OR judge IN"
            " (SELECT id FROM judges WHERE json_extract(identity, '$.model') = :model))"
        )
        before = time.time() - days * 86_400 if days else inf
        with self._guarded():
            with self._db:
                removed = self._db.execute(statement, {"before": before, "model": model}).rowcount
            if removed:
                with suppress(sqlite3.OperationalError):  # with no room to shrink, pages are reused
                    self._db.execute("VACUUM")
                    self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return removed

    def is_whole(self) -> bool:
        with self._guarded():
            return bool(self._db.execute("PRAGMA quick_check").fetchone()[0] == "ok")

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
        if self._db.execute("PRAGMA user_version").fetchone()[0] == len(_MIGRATIONS):
            return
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
        except (sqlite3.Error, OSError, struct.error, TypeError, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if isinstance(error, OSError) or code in _NOT_THE_FILES_FAULT:
                raise StorageError(
                    f"Cannot use the answer cache {self.path}: {error}. Free some space, set "
                    "TYPEVET_CACHE_DIR to another folder, or pass --no-cache."
                ) from error
            raise StorageError(
                f"The answer cache {self.path} is damaged: {error}. Run `typevet cache clear`, "
                "or pass --no-cache. Receipts do not depend on it."
            ) from error


def clear_cache(folder: Path | None = None) -> None:
    """Remove all answers and unfinished searches, even from a damaged cache or a full disk."""
    folder = folder or cache_dir()
    try:
        with closing(AnswerCache(folder)) as cache:  # in place, for runs that have it open
            cache.prune()
            whole = cache.is_whole()
    except StorageError:
        whole = False
    try:
        for suffix in () if whole else ("", "-wal", "-shm"):
            (folder / f"{_FILE}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder / "evolution" / "searches")
    except OSError as error:
        raise StorageError(f"Cannot clear the cache {folder}: {error.strerror}.") from error
