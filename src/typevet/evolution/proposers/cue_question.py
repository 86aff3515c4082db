"""Asks a Noul by what its true rows have in common."""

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
        words = tuple(evidence.miner.cues(_TRUE, 4))
        traits = tuple(evidence.miner.cues(_TRUE, 3, traits=True))
        if current := evidence.recipes.get(parent[INSTRUCTIONS]):
            words, traits = current.words, current.traits
        # First-draft criteria answer the first-draft question, so they leave with it.
        seed = evidence.components.seed
        drafts = {part: "" for part in evidence.criteria.values() if parent[part] == seed[part]}
        recipes = [Recipe(frame, _TRUE, words, traits) for frame in _frames(evidence)]
        return [drafts | {INSTRUCTIONS: evidence.recipes.write(r)} for r in recipes if r.is_whole]


def _frames(evidence: Evidence) -> list[str]:
    """Those that still name what the user asked come first, and so win a tie."""
    this, claim = f"this {evidence.reading.subject}", evidence.reading.claim
    asked = evidence.components.seed[INSTRUCTIONS]
    named = [
        f"Is {this} about {WORDS}, with {TRAITS}, like {evidence.reading.kind}?",
        f"Is {this} about {WORDS}, like {evidence.reading.kind}?",
        f"Is {this} {claim} about {WORDS}?",
    ]
    return [
        *(named if claim else []),
        f"Is {this} about {WORDS}, with {TRAITS}?",
        f"Is {this} about {TRAITS}?",
        f"Is {this} about {WORDS}?",
        f"Does {this} contain {TRAITS}?",
        followed_by(asked, f"Look for {WORDS}."),
        followed_by(asked, f"Does it contain {TRAITS}?"),
    ]
