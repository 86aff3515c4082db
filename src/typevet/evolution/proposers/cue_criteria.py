"""Describes labels by the words of their train rows."""

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import CATCH_ALL, followed_by
from typevet.evolution.proposers.menu import Menu
from typevet.evolution.recipes import TRAITS, WORDS, Recipe

_FRAMES = (WORDS, f"About {WORDS}.", f"It mentions {WORDS}.", f"It has {TRAITS}.")


class DescribeAll(Menu):
    """All at once, since a judge leans to whichever option has a description."""

    name, family = "describe_all", "cue_criteria"

    def promise(self, evidence: Evidence) -> float:
        return bool(evidence.criteria) and 0.08 + 0.7 * evidence.cue_worth

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        seed = evidence.components.seed
        styles = [(_FRAMES[0], 3, False), (_FRAMES[1], 4, False), (_FRAMES[0], 6, False)]
        styles += [(_FRAMES[3], 3, True), (_FRAMES[2], 3, True), (_FRAMES[2], 2, False)]
        edits: list[Wording] = []
        for frame, count, keep_seed in styles:
            recipes = {
                part: Recipe(
                    followed_by(seed[part], frame) if keep_seed else frame,
                    label,
                    tuple(evidence.miner.cues(label, count)),
                    tuple(evidence.miner.cues(label, count, traits=True)),
                )
                for label, part in evidence.criteria.items()
            }
            edits.append({p: evidence.recipes.write(r) for p, r in recipes.items() if r.is_whole})
        return edits


class Contrast(Menu):
    """Sets a label apart from the one that the judge most often takes it for."""

    name, family = "contrast", "cue_criteria"

    def promise(self, evidence: Evidence) -> float:
        several = len(evidence.question.labels) > 2
        return bool(evidence.criteria) and 0.06 + (0.6 if several else 0.2) * evidence.cue_worth

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        edits: list[Wording] = []
        for gold, rival in evidence.confusions(parent)[:3]:
            missed = _set_apart(gold, rival, parent, evidence)
            edits += [missed, missed | _set_apart(rival, gold, parent, evidence)]
        return edits


def _set_apart(label: int, other: int, parent: Wording, evidence: Evidence) -> dict[str, str]:
    if (part := evidence.criteria.get(label)) is None:
        return {}
    current = evidence.recipes.get(parent[part])
    nouns = bool(current and current.nouns)
    if not (words := tuple(evidence.miner.cues(label, 3, rivals=[other], nouns=nouns))):
        return {}
    frame = current.frame if current and WORDS in current.frame else WORDS
    if not current and parent[part] not in ("", CATCH_ALL):
        frame = followed_by(parent[part], f"Typical words: {WORDS}.")
    recipe = Recipe(frame, label, words, current.traits if current else (), nouns)
    return {part: evidence.recipes.write(recipe)}
