"""Asks a Noul by what its true rows have in common."""

from functools import partial

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import followed_by
from typevet.evolution.proposers.menu import Menu
from typevet.evolution.recipes import TRAITS, WORDS, Recipe
from typevet.questions.parts import INSTRUCTIONS

_TRUE = 1


class CueQuestion(Menu):
    name = family = "cue_question"

    def promise(self, evidence: Evidence) -> float:
        usable = evidence.question.type == "noul" and evidence.evolves(INSTRUCTIONS)
        return usable and 0.1 + 0.9 * evidence.cue_worth

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        # The judge reads a cue for its meaning, so one that other rows share misleads it most.
        common = evidence.miner.cues(_TRUE, 8)
        words = tuple(sorted(common, key=partial(evidence.miner.false_alarms, _TRUE))[:3])
        traits = tuple(evidence.miner.cues(_TRUE, 3, traits=True))
        if current := evidence.recipes.get(parent[INSTRUCTIONS]):
            words, traits = current.words, current.traits
        # First-draft criteria answer the first-draft question, so they leave with it.
        seed = evidence.components.seed
        drafts = {part: "" for part in evidence.criteria.values() if parent[part] == seed[part]}
        recipes = [Recipe(frame, _TRUE, words, traits) for frame in _frames(evidence)]
        return [drafts | {INSTRUCTIONS: evidence.recipes.write(r)} for r in recipes if r.is_whole]


def _frames(evidence: Evidence) -> list[str]:
    """The plainest first: a claim that the judge misreads drags down the cues beside it."""
    this, reading = f"this {evidence.reading.subject}", evidence.reading
    asked = evidence.components.seed[INSTRUCTIONS]
    named = [
        f"Is {this} about {WORDS}{TRAITS}, like {reading.kind}?",
        f"Is {this} {reading.claim} about {WORDS}?",
    ]
    return [
        f"Is {this} about {WORDS}{TRAITS}?",
        f"Is {this} about {TRAITS}?",
        f"Is {this} about {WORDS}?",
        *(named if reading.claim else []),
        f"Does {this} contain {TRAITS}?",
        followed_by(asked, f"Look for {WORDS}."),
        followed_by(asked, f"Does it contain {TRAITS}?"),
    ]
