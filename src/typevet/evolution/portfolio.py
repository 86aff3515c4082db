"""Chooses which proposer to ask next, and learns during the run which of them pay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from typevet.evolution.components import Wording, wording_id
from typevet.evolution.evidence import Evidence
from typevet.evolution.proposers.protocol import Proposer

_PRIOR_TRIES = 2.5
_FAMILY_SHARE = 0.3
"""How much a relative's result counts, beside a proposer's own."""
_TRIES_FOR_SOMETHING_NEW = 6
_TRIES_OF_ONE_EDIT = 2


class Portfolio:
    def __init__(self, proposers: Sequence[Proposer], evidence: Evidence, seed: int) -> None:
        self._evidence = evidence
        self._rng = Random(seed)
        promises = [(proposer, proposer.promise(evidence)) for proposer in proposers]
        self._promises = [(proposer, promise) for proposer, promise in promises if promise > 0]
        self._tries: Counter[str] = Counter()
        self._wins: Counter[str] = Counter()
        self._edits: Counter[tuple[tuple[str, str], ...]] = Counter()
        self._tried = {wording_id(evidence.components.seed)}

    def ranked(self) -> Iterator[Proposer]:
        """Likeliest to win first, with some luck so that the others get their turn."""
        chances = [self._chance(*entry) * self._rng.uniform(0.8, 1.2) for entry in self._promises]
        for position in sorted(range(len(chances)), key=lambda position: -chances[position]):
            yield self._promises[position][0]

    def child(self, proposer: Proposer, parent: Wording) -> Wording | None:
        """A wording that this run has not seen, if the proposer has one."""
        for _ in range(_TRIES_FOR_SOMETHING_NEW):
            edit = proposer.propose(parent, self._evidence, self._rng)
            child, same = {**parent, **edit}, tuple(edit.items())
            if wording_id(child) not in self._tried and self._edits[same] < _TRIES_OF_ONE_EDIT:
                self._tried.add(wording_id(child))
                self._edits[same] += 1
                return child
        return None

    def learn(self, proposer: Proposer, won: bool) -> None:
        for key in (proposer.name, f"family:{proposer.family}"):
            self._tries[key] += 1
            self._wins[key] += won

    def _chance(self, proposer: Proposer, promise: float) -> float:
        def count(results: Counter[str]) -> float:
            own = results[proposer.name]
            return own + _FAMILY_SHARE * (results[f"family:{proposer.family}"] - own)

        return (_PRIOR_TRIES * promise + count(self._wins)) / (_PRIOR_TRIES + count(self._tries))
