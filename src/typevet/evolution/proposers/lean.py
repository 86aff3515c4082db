"""Tells the judge about a label that it gives too often or too seldom."""

import numpy as np

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import followed_by, lower_first
from typevet.evolution.proposers.menu import Menu
from typevet.questions.parts import INSTRUCTIONS

_SMALLEST_BIAS = 0.04


class Lean(Menu):
    name = family = "lean"

    def promise(self, evidence: Evidence) -> float:
        return bool(evidence.criteria or evidence.evolves(INSTRUCTIONS)) and 0.15

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        if not (examples := evidence.look(parent)):
            return []
        given = np.mean([example.shares for example in examples], axis=0)
        due = np.bincount([example.gold for example in examples], minlength=len(given))
        excess = given - due / len(examples)
        if np.abs(excess).max() < _SMALLEST_BIAS:
            return []
        over, under = int(excess.argmax()), int(excess.argmin())
        neglected = lower_first(evidence.label_name(under))
        advice = [
            (evidence.criteria.get(under), "Choose this when in doubt."),
            (INSTRUCTIONS, f"If unsure, answer {neglected}."),
            (evidence.criteria.get(over), "Only if this is certain."),
            (evidence.criteria.get(under), "This is often the case."),
            (evidence.criteria.get(over), "This is rare."),
        ]
        said = [part for part in parent if any(text in parent[part] for _, text in advice)]
        return [
            {
                part: evidence.reframed(
                    parent[part], followed_by(evidence.frame_of(parent[part]), text)
                )
            }
            for part, text in advice
            if part and evidence.evolves(part) and part not in said
        ]
