"""`letters-v1`: short prompts in plain characters, for small models such as FLAN-T5."""

import json
import re
from typing import Any

from typevet.prompts.templated import TemplatedFormat


def _as_lines(content: Any) -> str:
    """Objects and lists without braces, which FLAN-T5 cannot read."""
    if isinstance(content, dict):
        return "\n".join(f"{key}: {_as_lines(value)}" for key, value in content.items())
    if isinstance(content, list):
        return "\n".join(_as_lines(item) for item in content)
    return content if isinstance(content, str) else json.dumps(content)


def _as_words(label: str) -> str:
    """Each underscore would cost a token, and split the word after it into more."""
    return re.sub(r"(?<=[^\W_])_+(?=[^\W_])", " ", label)


LETTERS_V1 = TemplatedFormat(
    name="letters-v1",
    controls=tuple("ABCDEFGHIJKLMNOPQRSTUVWZ"),  # FLAN-T5 splits X and Y in two
    option_block="{question}\nOptions:\n{control}: {label}{description}\n{answer_rule}",
    context_template="{context}\n\n{field_block}",
    answer_rule="Answer with the letter.",
    description_lead=" - ",
    noul_options={"false": "no", "true": "yes"},
    write_content=_as_lines,
    write_label=_as_words,
)
