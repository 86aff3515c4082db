"""Who answers at a URL: what the server says of its model, and how that model behaves."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf, log
from statistics import fmean
from typing import Any

from typevet.backends.servers.endpoint import Endpoint
from typevet.digests import digest_bytes, digest_json
from typevet.errors import InputError, suggestion
from typevet.storage import cache_dir, write_atomically

FINGERPRINT_PROMPT = "Name one thing that is kept in a kitchen drawer. Reply with one word."
"""It has many good answers, so two sets of weights spread their probability differently."""

_SAME_ANSWERS = 0.03
_SAME_TAIL = 0.15
_SAME_SERVER = 0.06  # one step of a bfloat16 logit moves 0.03
_SAME_MODEL = 0.2  # leaves room for replicas on other hardware
_SAME_MODELS_TAIL = 0.5
_WEIGHT_FACTS = ("n_vocab", "n_embd", "n_params", "size")
_PATH = re.compile(r"[/.~]|[A-Za-z]:\\")


@dataclass(frozen=True)
class Served:
    identity: dict[str, Any]
    fingerprint: dict[str, float] = field(default_factory=dict)
    """Probabilities for one fixed request. Empty where the model's name is a fixed version."""

    def is_like(self, other: "Served") -> bool:
        """As two replicas of one model are."""
        return self._within(other, _SAME_MODEL, _SAME_MODELS_TAIL)

    def repeats(self, other: "Served") -> bool:
        """As one server does when it is asked twice."""
        return self._within(other, _SAME_SERVER, _SAME_TAIL)

    def _within(self, other: "Served", gap: float, log_gap: float) -> bool:
        theirs = other.fingerprint
        if self.identity != other.identity or self._gap(theirs) > gap:
            return False
        return not self.fingerprint or self._log_gap(theirs) <= log_gap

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
                if self._gap(seen) <= _SAME_ANSWERS and self._log_gap(seen) <= _SAME_TAIL:
                    gaps[path.stem] = self._log_gap(seen)
        if gaps:
            return min(sorted(gaps), key=gaps.__getitem__)
        content = json.dumps(self.fingerprint, sort_keys=True).encode()
        name = digest_bytes(content)[-16:]
        write_atomically(folder / f"{name}.json", content)
        return name

    def _gap(self, other: dict[str, float]) -> float:
        """Total variation distance."""
        mine = self.fingerprint
        return sum(abs(mine.get(key, 0) - other.get(key, 0)) for key in mine | other) / 2

    def _log_gap(self, other: dict[str, float]) -> float:
        """In nats. Two confident models agree on the top token, and differ on the rest."""
        mine = self.fingerprint
        shared = [key for key in mine if mine[key] and other.get(key)]
        if 2 * len(shared) < sum(map(bool, mine.values())):
            return inf
        return fmean([abs(log(mine[key] / other[key])) for key in shared])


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
