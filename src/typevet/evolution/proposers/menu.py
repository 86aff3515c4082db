"""The shape of most built-in proposers: a list of edits, best first, offered in turn."""

from abc import ABC, abstractmethod
from random import Random

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence


class Menu(ABC):
    name: str
    family: str
    _turn = 0

    @abstractmethod
    def promise(self, evidence: Evidence) -> float: ...

    @abstractmethod
    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]: ...

    def propose(self, parent: Wording, evidence: Evidence, rng: Random) -> Wording:
        edits = [edit for edit in self.edits(parent, evidence) if {**parent, **edit} != parent]
        if not edits:
            return {}
        self._turn += 1
        return edits[(self._turn - 1) % len(edits)]
