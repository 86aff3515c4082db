"""What a proposer is."""

from random import Random
from typing import Protocol

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence


class Unusable(Exception):
    """A proposal that is not worth a look. `args` are its reason code and its text."""


class Proposer(Protocol):
    name: str
    family: str
    """Proposers of one family tend to succeed and fail together."""

    def promise(self, evidence: Evidence) -> float:
        """A first guess, from 0 to 1, at how often its edits win. Zero means never ask."""
        ...

    def propose(self, parent: Wording, evidence: Evidence, rng: Random) -> Wording:
        """New text for one or more evolving parts; nothing if it has no edit to offer."""
        ...
