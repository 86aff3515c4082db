"""Puts the same question another way."""

import re

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import asks_for_a_topic, followed_by, listing, lower_first
from typevet.evolution.proposers.menu import Menu
from typevet.questions.parts import INSTRUCTIONS

_OPTIONS_WORTH_LISTING = 5


class Rephrase(Menu):
    name = family = "rephrase"

    def promise(self, evidence: Evidence) -> float:
        return evidence.evolves(INSTRUCTIONS) and 0.4

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        asked = evidence.components.seed[INSTRUCTIONS]
        this = f"this {evidence.reading.subject}"
        texts = _of_the_rows_own_question(evidence)
        if evidence.question.type == "noul":
            if claim := evidence.reading.claim:
                texts += [f"Would you call {this} {claim}?", f"Is it true that {this} is {claim}?"]
                texts += [f"Does {this} sound like {evidence.reading.kind}?"]
        else:
            if rated := re.fullmatch(r"How [\w-]+ (?:is|was) (.+)\?", asked):
                texts += [f"What is the sentiment of {rated[1]}?"] * _is_about_feeling(evidence)
                texts += [f"How would you rate {rated[1]}?"]
            if evidence.question.type == "choice":
                texts += [f"What is {this} about?", f"What is the topic of {this}?"]
            texts += [f"Which option describes {this} best?"]
        return [{INSTRUCTIONS: text} for text in texts]


class Reframe(Menu):
    """Keeps the question that has won so far, and changes the words around it."""

    name, family = "reframe", "rephrase"

    def promise(self, evidence: Evidence) -> float:
        return evidence.evolves(INSTRUCTIONS) and 0.3

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        subject, labels = evidence.reading.subject, range(len(evidence.question.labels))
        options = listing([lower_first(evidence.label_name(label)) for label in labels])
        endings = ["Pick the closest."]
        if evidence.question.type == "noul":
            endings = [] if asks_for_a_topic(parent[INSTRUCTIONS]) else ["Yes or no?"]
        if 2 < len(labels) <= _OPTIONS_WORTH_LISTING:
            endings.insert(0, f"{options[0].upper()}{options[1:]}?")
        openings = ["Question:", f"Read the {subject} above.", f"Judge the {subject} as a whole."]
        text = evidence.frame_of(parent[INSTRUCTIONS])
        frames = [followed_by(text, ending) for ending in endings if ending not in text]
        if not text.startswith(tuple(openings)):
            frames += [f"{opening} {text}".strip() for opening in openings]
        return [{INSTRUCTIONS: evidence.reframed(parent[INSTRUCTIONS], frame)} for frame in frames]


def _of_the_rows_own_question(evidence: Evidence) -> list[str]:
    """Where each state holds a question, the plainest instruction is to answer it."""
    state = evidence.states[0]
    fields = list(state) if isinstance(state, dict) else []
    asked = next(
        (f for f in fields if f.lower() in ("question", "query", "claim", "hypothesis")), None
    )
    if asked is None or len(fields) < 2:
        return []
    source = " and ".join(field for field in fields if field != asked).replace("_", " ")
    if asked.lower() in ("claim", "hypothesis"):
        return [f"Based on the {source}, is the {asked} true?", f"Is the {asked} true?"]
    return [
        f"Answer the {asked}.",
        f"Based on the {source}, what is the answer to the {asked}?",
        f"Answer the {asked} from the {source}.",
    ]


def _is_about_feeling(evidence: Evidence) -> bool:
    names = " ".join(map(evidence.label_name, range(len(evidence.question.labels))))
    return "positive" in names.lower() and "negative" in names.lower()
