"""The named parts of one question's wording, and which of them may evolve."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from typevet.digests import digest_json
from typevet.errors import InputError, TypevetError
from typevet.prompts.formats import FORMAT_NAMES, get_format
from typevet.prompts.text_parts import TEXT_PART_NAMES, TextParts
from typevet.questions import parts as question_parts
from typevet.questions.parts import INSTRUCTIONS, part_table, question_from_parts, question_mapping
from typevet.questions.types import Question, QuestionLike, parse_question

type Wording = Mapping[str, str]
"""Text by part name. An empty text is a part that is left out."""

ALL_CRITERIA = "criteria"
_NEVER_EVOLVED = ("no_thinking_prefill", "control_token_rule")
_TEXT_PART_ROLES = {
    "option_block": "the template that lays out the question, its options and the answer rule",
    "context_template": "the template that places the text to judge next to the question",
    "framing_preamble": "the short preamble that the judge reads before everything else",
}


class FrozenPartError(TypevetError):
    """A part that was not named came out of the search changed."""

    exit_code = 1


def seed_mapping(question: QuestionLike, text_parts: TextParts | None = None) -> dict[str, str]:
    """The instructions, each description, and the text parts that are set."""
    return question_mapping(parse_question(question)) | (text_parts.chosen() if text_parts else {})


def part_roles(question: QuestionLike) -> dict[str, str]:
    """What each part is for, in words that a reflector can act on."""
    return question_parts.part_roles(parse_question(question)) | _TEXT_PART_ROLES


def wording_id(wording: Wording) -> str:
    return digest_json({name: text for name, text in wording.items() if text})


@dataclass(frozen=True)
class Components:
    """A seed question, with the names of the parts that evolve."""

    question: Question
    text_parts: TextParts
    format_name: str
    names: tuple[str, ...]
    seed: Wording
    """Every part that has text or is named. A named template starts from the format's default."""

    @classmethod
    def named(
        cls, wanted: str | Iterable[str], question: Question, parts: TextParts, format_name: str
    ) -> "Components":
        defaults = get_format(format_name).default_parts if format_name in FORMAT_NAMES else {}
        names = _resolve(wanted, question, defaults)
        given = seed_mapping(question, parts)
        seed = given | {name: given.get(name, defaults.get(name, "")) for name in names}
        return cls(question, parts, format_name, names, seed)

    def build(self, wording: Wording) -> tuple[Question, TextParts]:
        """Raises `InputError` for an unknown part, a missing one or a broken template."""
        own = {name: text for name, text in wording.items() if name not in TEXT_PART_NAMES}
        changed = {
            name: text
            for name, text in wording.items()
            if name in TEXT_PART_NAMES and text != self.seed.get(name)
        }
        chosen = {name: text for name, text in (self.text_parts.chosen() | changed).items() if text}
        parts = TextParts(**chosen, format=self.format_name)
        return question_from_parts(self.question, own), parts

    def changed(self, before: Wording, after: Wording) -> list[str]:
        return [name for name in {**before, **after} if before.get(name, "") != after.get(name, "")]

    def check_frozen(self, wording: Wording) -> None:
        moved = [name for name in self.changed(self.seed, wording) if name not in self.names]
        if moved:
            raise FrozenPartError(f"The frozen part {moved[0]!r} changed, so the run has failed.")


def _resolve(
    wanted: str | Iterable[str], question: Question, templates: Mapping[str, str]
) -> tuple[str, ...]:
    criteria = list(part_table(question))
    valid = [INSTRUCTIONS, ALL_CRITERIA, *criteria, *templates]
    names: list[str] = []
    for name in filter(
        None, map(str.strip, wanted.split(",") if isinstance(wanted, str) else wanted)
    ):
        if name in _NEVER_EVOLVED:
            raise InputError(f"{name} can never evolve: reading the probabilities depends on it.")
        if name not in valid:
            raise InputError(f"Unknown component {name!r}. Valid ones: {', '.join(valid)}.")
        names += criteria if name == ALL_CRITERIA else [name]
    if not names:
        raise InputError(f"Name at least one component: {', '.join(valid)}.")
    return tuple(name for name in valid if name in names)
