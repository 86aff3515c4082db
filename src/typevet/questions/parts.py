"""A question as a flat mapping of named parts, and back."""

from collections.abc import Mapping
from typing import Any

from typevet.errors import InputError
from typevet.questions.types import Content, Noul, Question, Score

INSTRUCTIONS = "instructions"


def part_table(question: Question) -> dict[str, str | int]:
    """Each criterion's part name with its label, or with its level for a Score."""
    if isinstance(question, Noul):
        return {"criteria_true": "true", "criteria_false": "false"}
    if isinstance(question, Score):
        return {f"level_{level}": level for level in range(len(question.criteria))}
    if all(label.isidentifier() for label in question.labels):
        return {f"criteria_{label}": label for label in question.labels}
    return {f"option_{position}": label for position, label in enumerate(question.labels)}


def question_contents(question: Question) -> dict[str, Content]:
    """The instructions and each description by part name, whether text or structured."""
    by_label = dict(zip(question.labels, question.descriptions, strict=True))
    described = {name: by_label[str(label)] for name, label in part_table(question).items()}
    return {INSTRUCTIONS: question.instructions or ""} | {
        name: content for name, content in described.items() if content is not None
    }


def question_mapping(question: Question) -> dict[str, str]:
    """The text of each part. An option without a description has no part."""
    mapping = {}
    for name, content in question_contents(question).items():
        if not isinstance(content, str):
            label = part_table(question).get(name)
            place = name if label is None else f"The description of {label!r}"
            raise InputError(f"{place} is not text, so its wording cannot evolve.")
        mapping[name] = content
    return mapping


def question_from_parts(seed: Question, parts: Mapping[str, str]) -> Question:
    """`seed` reworded, with its labels in the same order. An empty part is no description."""
    table = part_table(seed)
    for name in parts:
        if name != INSTRUCTIONS and name not in table:
            raise InputError(f"Unknown part {name!r}. Use: {', '.join([INSTRUCTIONS, *table])}.")
    for name in question_mapping(seed):
        if name not in parts:
            raise InputError(f"The part {name!r} is missing.")
    fields: dict[str, Any] = {"instructions": parts[INSTRUCTIONS] or None}
    if isinstance(seed, Score):
        fields["criteria"] = [parts[name] for name in table]
        reworded = fields["criteria"] != seed.criteria
        fields["names"] = seed.names or (seed.criteria if reworded else None)
    else:
        fields["criteria"] = {label: parts.get(name) for name, label in table.items()}
    return type(seed).model_validate(fields)


def part_roles(question: Question) -> dict[str, str]:
    """What each part is for, in words that a reflector can act on."""
    roles = {INSTRUCTIONS: "the question that the judge is asked"}
    for name, label in part_table(question).items():
        if isinstance(question, Noul):
            roles[name] = (
                f"the description of when the answer is {'yes' if label == 'true' else 'no'}"
            )
        elif isinstance(question, Score):
            level = (question.names or question.criteria)[int(label)]
            roles[name] = f"the description of the level {level!r} on an ordered scale"
        else:
            roles[name] = f"the description of the option {label!r}"
    return roles
