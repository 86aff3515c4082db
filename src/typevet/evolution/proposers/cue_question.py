"""Asks a Noul by what its true rows have in common."""

from dataclasses import dataclass, replace
from functools import partial

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import CATCH_ALL, followed_by
from typevet.evolution.proposers.menu import Menu
from typevet.evolution.recipes import TRAITS, WORDS, Recipe
from typevet.questions.parts import INSTRUCTIONS

_FALSE, _TRUE = 0, 1


@dataclass(frozen=True)
class _Form:
    """A question with its own criteria, since a first draft's answer the first-draft question."""

    instructions: str
    true: str = ""
    false: str = ""
    nouns: bool = False


class CueQuestion(Menu):
    name = family = "cue_question"

    def promise(self, evidence: Evidence) -> float:
        usable = evidence.question.type == "noul" and evidence.evolves(INSTRUCTIONS)
        return usable and 0.1 + 0.9 * evidence.cue_worth

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        cues = {nouns: _cues(parent, evidence, nouns) for nouns in (False, True)}
        edits: list[Wording] = []
        for form in _forms(evidence):
            recipe, frame = cues[form.nouns], form.true or form.instructions
            frame = frame if recipe.traits else frame.replace(WORDS + TRAITS, WORDS)
            recipe = replace(recipe, frame=frame)
            if recipe.is_whole and (len(evidence.criteria) == 2 or not form.true):
                text = evidence.recipes.write(recipe)
                criteria = {_FALSE: form.false, _TRUE: form.true and text}
                edit = {part: criteria[label] for label, part in evidence.criteria.items()}
                edits.append(edit | {INSTRUCTIONS: form.instructions if form.true else text})
        return edits


def _cues(parent: Wording, evidence: Evidence, nouns: bool) -> Recipe:
    """Those that have won so far, or else the best of train."""
    for part in (INSTRUCTIONS, evidence.criteria.get(_TRUE)):
        current = evidence.recipes.get(parent[part]) if part else None
        if current and current.nouns == nouns:
            return current
    # The judge reads a cue for its meaning, so one that other rows share misleads it most.
    common = evidence.miner.cues(_TRUE, 8, nouns=nouns)
    words = sorted(common, key=partial(evidence.miner.false_alarms, _TRUE))[:3]
    traits = evidence.miner.cues(_TRUE, 3, traits=True)
    return Recipe("", _TRUE, tuple(words), tuple(traits), nouns)


def _forms(evidence: Evidence) -> list[_Form]:
    """Those that say what they are for come first, so that a barer form has to beat them.

    The user's claim goes in a heading: inside the question, a claim that the judge misreads
    drags down the cues beside it.
    """
    this, reading = f"this {evidence.reading.subject}", evidence.reading
    asked, cues = reading.asked, WORDS + TRAITS
    about, topic = f"Is {this} about {cues}?", f"What is {this} about?"
    like = [_Form(f"Is {this} about {cues}, like {reading.kind}?")] if reading.claim else []
    return [
        _Form(reading.headed(about), false=CATCH_ALL),
        _Form(reading.headed(about), false=CATCH_ALL, nouns=True),
        _Form(reading.headed(topic), cues, CATCH_ALL, nouns=True),
        _Form(about),
        _Form(reading.headed(f"Is {this} about {TRAITS}?"), false=CATCH_ALL),
        _Form(reading.headed(f"Is {this} about {WORDS}?"), false=CATCH_ALL),
        *like,
        _Form(reading.headed(f"Does {this} contain {TRAITS}?")),
        _Form(followed_by(asked, f"Look for {WORDS}.")),
        _Form(followed_by(asked, f"Does it contain {TRAITS}?")),
    ]
