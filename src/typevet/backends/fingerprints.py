"""A model's probabilities for one fixed request, which tell apart weights that share a name.

Engines jitter, so two fingerprints are compared within a tolerance and never by digest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log
from statistics import fmean

from typevet.digests import digest_bytes

type Shares = Mapping[str, float]

_ENTRY = r"[0-9a-f]{6}:[0-9]{1,3}\.[0-9]{3}"
WRITTEN = rf"^{_ENTRY}( {_ENTRY})*$"


def as_text(shares: Shares) -> str:
    """For a receipt or config: each token's hash and minus its log-probability."""
    return " ".join(
        f"{digest_bytes(ascii(token).encode())[-6:]}:{abs(log(share)):.3f}"
        for token, share in shares.items()
        if share
    )


def _as_shares(text: str) -> Shares:
    entries = (entry.split(":") for entry in text.split())
    return {token: exp(-float(nats)) for token, nats in entries}


def log_gap(one: Shares, other: Shares) -> float:
    """In nats. Two confident models agree on the top token, and differ on the rest."""
    shared = [token for token in one if one[token] and other.get(token)]
    if 2 * len(shared) < sum(map(bool, one.values())):
        return float("inf")
    return fmean([abs(log(one[token]) - log(other[token])) for token in shared] or [0])


@dataclass(frozen=True)
class Tolerance:
    total_variation: float
    nats: float

    def covers(self, one: Shares, other: Shares) -> bool:
        moved = sum(abs(one.get(token, 0) - other.get(token, 0)) for token in {*one, *other}) / 2
        return moved <= self.total_variation and log_gap(one, other) <= self.nats

    def covers_written(self, one: str | None, other: str | None) -> bool:
        """A judge with no fingerprint is known by its identity alone."""
        return not (one and other) or self.covers(_as_shares(one), _as_shares(other))


SAME_ANSWERS = Tolerance(0.03, 0.15)
SAME_SERVER = Tolerance(0.06, 0.15)  # one step of a bfloat16 logit moves 0.03
SAME_MODEL = Tolerance(0.2, 0.5)  # leaves room for other hardware
