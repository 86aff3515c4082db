"""Criteria that need no train rows: none at all, the label in a sentence, or steps of a scale."""

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.evolution.phrases import CATCH_ALL, lower_first
from typevet.evolution.proposers.menu import Menu


class Clear(Menu):
    """A description that repeats its label only distracts a small judge."""

    name = family = "clear"

    def promise(self, evidence: Evidence) -> float:
        return bool(evidence.criteria) and 0.85

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        bare = {
            part: evidence.label_name(label) if evidence.question.type == "score" else ""
            for label, part in evidence.criteria.items()
        }
        described = [part for part in bare if parent[part] != bare[part]]
        # One by one is worth the rows only when there are few.
        return [bare, *({part: bare[part]} for part in described if 1 < len(described) <= 3)]


class Restate(Menu):
    name = family = "restate"

    def promise(self, evidence: Evidence) -> float:
        return bool(evidence.criteria) and 0.35

    def edits(self, parent: Wording, evidence: Evidence) -> list[Wording]:
        write = {"noul": _outcomes, "choice": _options, "score": _levels}[evidence.question.type]
        return [
            {part: texts[label] for label, part in evidence.criteria.items() if label in texts}
            for texts in write(evidence)
        ]


def _outcomes(evidence: Evidence) -> list[dict[int, str]]:
    subject, claim = evidence.reading.subject, evidence.reading.claim
    plain = [{0: "false", 1: "true"}, {0: "It is not so.", 1: "It is so."}]
    if claim is None:
        return plain
    others = (CATCH_ALL, f"not {claim}", f"any other {subject}")
    return [{1: claim}, *({0: other, 1: claim} for other in others)]


def _options(evidence: Evidence) -> list[dict[int, str]]:
    names = list(map(evidence.label_name, range(len(evidence.question.labels))))
    frames = (f"The {evidence.reading.subject} is about ", "It is best described as ")
    return [{at: f"{frame}{name}." for at, name in enumerate(names)} for frame in frames]


def _levels(evidence: Evidence) -> list[dict[int, str]]:
    count = len(evidence.question.labels)
    names = [lower_first(evidence.label_name(level)) for level in range(count)]
    inner, middle = range(1, count - 1), count // 2
    ends = {0: "the lowest possible", count - 1: "the highest possible"}
    mild = {level: f"somewhat {names[level]}" for level in inner if 2 * level != count - 1}
    between = {}
    if count % 2:
        between = {middle: f"neither {names[middle - 1]} nor {names[middle + 1]}"}
    both = {middle: f"partly {names[middle - 1]}, partly {names[middle + 1]}"} if between else {}
    stars = {level: f"{level + 1} out of {count}" for level in range(count)}
    return [mild | both, mild, both, ends, between, stars]
