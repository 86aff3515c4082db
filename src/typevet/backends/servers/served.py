"""Who answers at a URL: what the server says of its model, and how that model behaves."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from typevet.backends.fingerprints import SAME_ANSWERS, SAME_MODEL, SAME_SERVER, Tolerance, log_gap
from typevet.backends.servers.endpoint import Endpoint
from typevet.digests import digest_bytes, digest_json
from typevet.errors import InputError, suggestion
from typevet.storage import cache_dir, write_atomically

FINGERPRINT_PROMPT = "Name one thing that is kept in a kitchen drawer. Reply with one word."
"""It has many good answers, so two sets of weights spread their probability differently."""

DATED_SNAPSHOT = re.compile(r"20\d\d-?\d\d-?\d\d$")

_WEIGHT_FACTS = ("n_vocab", "n_embd", "n_params", "size")
_PATH = re.compile(r"[/.~]|[A-Za-z]:\\")


@dataclass(frozen=True)
class Served:
    identity: dict[str, Any]
    fingerprint: dict[str, float] = field(default_factory=dict)
    """Probabilities for one fixed request. Empty where the model's name is a fixed version."""

    def is_like(self, other: "Served") -> bool:
        """As two replicas of one model are."""
        return self._is_within(SAME_MODEL, other)

    def repeats(self, other: "Served") -> bool:
        """As one server does when it is asked twice."""
        return self._is_within(SAME_SERVER, other)

    def _is_within(self, tolerance: Tolerance, other: "Served") -> bool:
        is_near = tolerance.covers(self.fingerprint, other.fingerprint)
        return is_near and self.identity == other.identity

    def cache_salt(self) -> str:
        """Tells apart weights that a server describes alike, such as two checkpoints.

        Servers jitter, so a fingerprint takes the name of the nearest one that was seen before.
        """
        if not self.fingerprint:
            return ""
        folder = cache_dir() / "fingerprints" / digest_json(self.identity)[-16:]
        gaps = {}
        for path in folder.glob("*.json"):
            with suppress(OSError, ValueError, TypeError, AttributeError):
                seen = json.loads(path.read_bytes())
                if SAME_ANSWERS.covers(self.fingerprint, seen):
                    gaps[path.stem] = log_gap(self.fingerprint, seen)
        if gaps:
            return min(sorted(gaps), key=gaps.__getitem__)
        content = json.dumps(self.fingerprint, sort_keys=True).encode()
        name = digest_bytes(content)[-16:]
        write_atomically(folder / f"{name}.json", content)
        return name


def listed_models(endpoint: Endpoint) -> dict[str, dict[str, Any]]:
    """The entries of an OpenAI-style `/v1/models` by id, if the server has one."""
    return {entry["id"]: entry for entry in endpoint.get_if_there("/v1/models").get("data") or ()}


def choose_model(wanted: str | None, listed: dict[str, Any], *, strict: bool = False) -> str:
    if wanted and strict and listed and wanted not in listed:
        raise InputError(f"The server has no model {wanted!r}. {suggestion(wanted, listed)}")
    if wanted:
        return wanted
    if len(listed) == 1:
        return next(iter(listed))
    some = ", ".join(sorted(listed)[:10]) + (", ..." if len(listed) > 10 else "")
    raise InputError(f"Choose the model with --model{f': {some}' if some else ''}.")


def without_path(name: str) -> str:
    """Servers name a local model by its path, which has no place in a receipt."""
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if _PATH.match(name) else name


def weight_facts(entry: dict[str, Any]) -> dict[str, Any]:
    """What an entry of `/v1/models` tells about the weights behind its name."""
    meta = entry.get("meta") or {}
    facts = {key: meta[key] for key in _WEIGHT_FACTS if key in meta}
    if root := entry.get("root"):
        facts["source"] = digest_bytes(root.encode()) if _PATH.match(root) else root
    return facts
