"""Adds, drops or swaps one cue in a part that lists some."""

from dataclasses import replace
from random import Random
from typing import Literal

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.recipes import TRAITS, WORDS

_MOST_CUES = 7
_CANDIDATES = 6


class CueEdit:
    family = "cue_edit"

    def __init__(self, move: Literal["add", "drop", "swap"]) -> None:
        self.name = f"{move}_cue"
        self._adds, self._drops = move != "drop", move != "add"

    def promise(self, evidence: Evidence) -> float:
        return 0.1 + 0.45 * evidence.cue_worth

    def propose(self, parent: Wording, evidence: Evidence, rng: Random) -> Wording:
        parts = [part for part in evidence.components.names if parent[part] in evidence.recipes]
        if not parts:
            return {}
        part = parts[0] if len(parts) == 1 else self._troubled(parts, parent, evidence, rng)
        recipe = evidence.recipes[parent[part]]
        traits = TRAITS in recipe.frame and (WORDS not in recipe.frame or rng.random() < 0.25)
        before = recipe.traits if traits else recipe.words
        cues = list(before)
        if self._drops:
            doubts = [evidence.miner.false_alarms(recipe.label, cue) + 0.1 for cue in cues]
            cues.remove(rng.choices(cues, doubts)[0])
        if self._adds:
            fresh = evidence.miner.cues(
                recipe.label, _CANDIDATES, beside=before, traits=traits, nouns=recipe.nouns
            )
            if not fresh or len(cues) >= _MOST_CUES:
                return {}
            cues += rng.choices(fresh, [1 / (2 + rank) for rank in range(len(fresh))])
        edited = (
            replace(recipe, traits=tuple(cues)) if traits else replace(recipe, words=tuple(cues))
        )
        return {part: evidence.recipes.write(edited)} if cues else {}

    def _troubled(self, parts: list[str], parent: Wording, evidence: Evidence, rng: Random) -> str:
        """A label that is missed wants more cues, and one that draws others' rows wants fewer."""
        trouble = dict.fromkeys(range(len(evidence.question.labels)), 0.02)
        for example in evidence.look(parent):
            trouble[example.gold] += example.loss * self._adds
            trouble[example.rival] += example.loss * self._drops
        return rng.choices(parts, [trouble[evidence.recipes[parent[p]].label] for p in parts])[0]
