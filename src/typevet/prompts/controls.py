"""`controls-v1`: digits, then capitals, for chat models."""

import json
from string import ascii_uppercase, digits

from typevet.prompts.templated import TemplatedFormat
from typevet.questions.types import Content

DEFAULT_OPTION_BLOCK = (
    "{name}: {question}\n\nOptions:\n{control} → {label}{description}\n\n{answer_rule}"
)
DEFAULT_CONTEXT_TEMPLATE = "{context}\n\n{field_block}"


def _as_json(content: Content) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


CONTROLS_V1 = TemplatedFormat(
    name="controls-v1",
    controls=tuple(digits + ascii_uppercase),
    option_block=DEFAULT_OPTION_BLOCK,
    context_template=DEFAULT_CONTEXT_TEMPLATE,
    answer_rule="Reply with only the one character that stands before the arrow of your option.",
    description_lead=": ",
    noul_options={"false": "false", "true": "true"},
    write_content=_as_json,
)
