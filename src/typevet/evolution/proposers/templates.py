"""Variants of the option block, the context template and the preamble."""

from random import Random

from typevet.evolution.components import Wording
from typevet.evolution.evidence import Evidence
from typevet.prompts.text_parts import OPTION_LINES

_CONTEXTS = (
    "{field_block}\n\nSUBJECT: {context}",
    "SUBJECT: {context}\n\n{field_block}",
    'SUBJECT: "{context}"\n\n{field_block}',
    "Read this subject:\n{context}\n\n{field_block}",
    "{context}\n\nAbout the subject above:\n{field_block}",
    "{field_block}\n\n{context}",
)
_BLOCKS = (
    "Question: {question}\nOptions:\nLINE\n{answer_rule}",
    "{question}\nLINE\n{answer_rule}",
    "{answer_rule}\n{question}\nOptions:\nLINE",
    "Options:\nLINE\n{question}\n{answer_rule}",
    "{question}\nChoose the option that fits best:\nLINE\n{answer_rule}",
    "Question: {question}\nChoices:\nLINE\n{answer_rule}\nAnswer:",
)
_PREAMBLES = (
    "Read the subject and answer the question about it.",
    "Classify the following subject.",
    "You are a careful reviewer. Judge only by what the subject says.",
    "Decide which option describes the subject best.",
    "",
)


class TemplateVariant:
    family = "template"

    def __init__(self, part: str) -> None:
        self.name = self._part = part

    def promise(self, evidence: Evidence) -> float:
        return 0.3 * (self._part in evidence.components.names)

    def propose(self, parent: Wording, evidence: Evidence, rng: Random) -> Wording:
        if self._part == "option_block":
            line = OPTION_LINES[evidence.components.format_name] + "{description}"
            return {self._part: rng.choice(_BLOCKS).replace("LINE", line)}
        noun = evidence.reading.subject
        variant = rng.choice(_CONTEXTS if self._part == "context_template" else _PREAMBLES)
        return {self._part: variant.replace("subject", noun).replace("SUBJECT", noun.capitalize())}
