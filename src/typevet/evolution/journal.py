"""What a search leaves beside the answer cache: enough to resume, and a count of held-out looks.

A search is a function of its seed and the answers it gets, so it resumes by running again on
cached answers. Only the reflector's replies, which are not in that cache, are kept here.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from typevet.config.model import Fitted, fitted_on
from typevet.datasets.rows import CheckedRow
from typevet.digests import digest_json
from typevet.errors import StorageError
from typevet.storage import cache_dir, write_atomically

_VERSION = 1


class Journal:
    def __init__(
        self, command: Any, inputs: Mapping[str, str], note: Callable[[str], None], keep: bool
    ) -> None:
        """`command` tells searches apart. `inputs` are digests that one must not outlive."""
        self._path = _folder("searches") / f"{_file_name(command)}.json" if keep else None
        self._state: dict[str, Any] = {"inputs": dict(inputs), "replies": {}}
        earlier = _read(self._path) if self._path and self._path.exists() else None
        if earlier:
            changed = [what for what in inputs if earlier["inputs"].get(what) != inputs[what]]
            if not changed:
                self._state["replies"] = earlier["replies"]
            if not earlier["finished"]:
                note(
                    f"The {' and '.join(changed)} changed since this search stopped: starting anew."
                    if changed
                    else "Resuming: rows that were judged before come from the cache."
                )
        self.save()

    def remembered(self, request: Any, ask: Callable[[], tuple[str, bool]]) -> tuple[str, bool]:
        key = digest_json(request)
        if key not in self._state["replies"]:
            self._state["replies"][key] = ask()
            self.save()
        text, finished = self._state["replies"][key]
        return text, finished

    def save(self, finished: bool = False) -> None:
        if self._path:
            _write(self._path, self._state | {"finished": finished})


def count_looks(name: str, held_out: Sequence[CheckedRow], judge: str, wording: str) -> int:
    """Record a look. Returns how many different winners most of these rows have now tested."""
    rows = [(row.twin_digest, None) for row in held_out]
    look = fitted_on(rows, judge=judge, wording=wording, earlier=None)
    folder = _folder("looks") / _file_name(name)
    _write(folder / f"{_file_name(look.model_dump())}.json", {"look": look.model_dump()})
    looks = [Fitted(**_read(path)["look"]) for path in folder.glob("*.json")]
    shared = [other for other in looks if 2 * len(other.marks & look.marks) >= len(look.marks)]
    return len({(other.judge, other.wording) for other in shared})


def _folder(kind: str) -> Path:
    return cache_dir() / "evolution" / kind


def _file_name(value: Any) -> str:
    return digest_json(value).removeprefix("sha256:")[:24]


def _write(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, orjson.dumps({"version": _VERSION, **content}))


def _read(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = orjson.loads(path.read_bytes())
        if content["version"] == _VERSION:
            return content
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise StorageError(f"{path} is damaged or from a newer typevet. Delete it to start anew.")
