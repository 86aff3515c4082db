"""`controls-v1`: digits, then capitals, for chat models."""

import json
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase, digits

from typevet.prompts.templated import TemplatedFormat
from typevet.prompts.text_parts import TextParts
from typevet.questions.types import Content, Question

DEFAULT_OPTION_BLOCK = (
    "{name}: {question}\n\nOptions:\n{control} → {label}{description}\n\n{answer_rule}"
)
DEFAULT_CONTEXT_TEMPLATE = "{context}\n\n{field_block}"


def _as_json(content: Content) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


class ControlsFormat(TemplatedFormat):
    """Its answer rule lists the controls, which keeps a small model's reply on the options."""

    def field_block(
        self, name: str, question: Question, parts: TextParts, shown: Sequence[int]
    ) -> str:
        *others, last = self.controls[: len(shown)]
        rule = self.answer_rule.format(
            controls=f"{', '.join(others)} or {last}" if others else last
        )
        return TemplatedFormat.field_block(
            replace(self, answer_rule=rule), name, question, parts, shown
        )


CONTROLS_V1 = ControlsFormat(
    name="controls-v1",
    controls=tuple(digits + ascii_uppercase),
    option_block=DEFAULT_OPTION_BLOCK,
    context_template=DEFAULT_CONTEXT_TEMPLATE,
    answer_rule="Answer with {controls} only.",
    description_lead=": ",
    noul_options={"false": "false", "true": "true"},
    write_content=_as_json,
)
