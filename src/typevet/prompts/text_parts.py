"""The templates that a user may replace, and the rules that keep a judgment readable."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from string import Formatter

from typevet.errors import TextPartsError
from typevet.prompts.markers import MEDIA_MARKER, TURN_MARKERS, gold_reference_markers

TEXT_PART_NAMES = ("option_block", "context_template", "framing_preamble")
MAX_TEMPLATE_CHARACTERS = 100_000

OPTION_LINES = {"controls-v1": "{control} → {label}", "letters-v1": "{control}: {label}"}
"""How each format ties a control to its label. The model is only asked for the control."""

_ON_OPTION_LINE = ("control", "label", "description")
_REQUIRED = {
    "option_block": ("question", *_ON_OPTION_LINE, "answer_rule"),
    "context_template": ("context", "field_block"),
}
_OPTIONAL = {"option_block": ("name",), "context_template": ()}


@dataclass(frozen=True)
class TextParts:
    """An unset part takes the format's default. A bad template is refused here."""

    option_block: str | None = None
    context_template: str | None = None
    framing_preamble: str | None = None
    """Plain text ahead of the user text: the system turn, where the model has one."""
    format: str | None = None
    """The format these were written for. Without it, an option block is for `controls-v1`."""

    def __post_init__(self) -> None:
        for part in TEXT_PART_NAMES:
            if (text := getattr(self, part)) is not None:
                check_plain_text(part, text)
                if part in _REQUIRED:
                    _check_placeholders(part, text)
        if self.option_block is not None:
            _check_option_line(self.option_block, self.format or "controls-v1")

    def chosen(self) -> dict[str, str]:
        """The parts that are set."""
        return {part: text for part in TEXT_PART_NAMES if (text := getattr(self, part))}

    def receipt(self) -> dict[str, str]:
        digests = {
            part: hashlib.sha256(text.encode()).hexdigest() for part, text in self.chosen().items()
        }
        return dict.fromkeys(_REQUIRED, "default") | digests

    def require_format(self, name: str) -> None:
        written_for = self.format or ("controls-v1" if self.option_block else name)
        if written_for != name and self.chosen():
            raise TextPartsError(
                f"The text parts were written for {written_for}, but the judge uses {name}. "
                f"Use the format {written_for}, or remove them."
            )


def check_plain_text(part: str, text: str) -> None:
    """The rules that hold for any wording, with or without placeholders."""
    if not isinstance(text, str):
        raise TextPartsError(f"{part} must be text.")
    if len(text) > MAX_TEMPLATE_CHARACTERS:
        raise TextPartsError(f"{part} is longer than {MAX_TEMPLATE_CHARACTERS:,} characters.")
    if re.search("[\ud800-\udfff]", text):
        raise TextPartsError(f"{part} is not valid Unicode.")
    words = re.sub(r"[\s_-]+", " ", text).lower()
    if any(marker in words for marker in gold_reference_markers()):
        raise TextPartsError(f"{part} has a gold-reference marker.")
    if MEDIA_MARKER in text:
        raise TextPartsError(f"{part} has the media marker.")
    if any(marker in text for marker in TURN_MARKERS):
        raise TextPartsError(f"{part} has a turn marker.")


def placeholders(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name is not None]


def _check_placeholders(part: str, template: str) -> None:
    try:
        fields = [field for field in Formatter().parse(template) if field[1] is not None]
    except ValueError:
        raise TextPartsError(f"{part} has an unmatched brace; write {{{{ or }}}}.") from None
    allowed = _REQUIRED[part] + _OPTIONAL[part]
    for _, name, spec, conversion in fields:
        if name not in allowed:
            known = ", ".join(f"{{{name}}}" for name in allowed)
            raise TextPartsError(f"{part} has an unknown placeholder. It may use {known}.")
        if conversion or spec:
            raise TextPartsError(f"{part} has a conversion or a format spec on {{{name}}}.")
    counts = Counter(name for _, name, _, _ in fields)
    for name in allowed:
        if counts[name] > 1:
            raise TextPartsError(f"{part} has the placeholder {{{name}}} more than once.")
        if not counts[name] and name in _REQUIRED[part]:
            raise TextPartsError(f"{part} is missing the required placeholder {{{name}}}.")


def _check_option_line(template: str, format_name: str) -> None:
    if format_name not in OPTION_LINES:
        raise TextPartsError(f"option_block is for {' and '.join(OPTION_LINES)} only.")
    line = next(line for line in template.split("\n") if "control" in placeholders(line))
    if set(placeholders(line)) != set(_ON_OPTION_LINE):
        raise TextPartsError(
            "option_block must have {control}, {label} and {description} on the option line, "
            "and no other placeholder."
        )
    # A letter or digit that touches the control would make it another word.
    marks = {"control": "\0", "label": "\1", "description": "\2"}
    wanted = re.escape(OPTION_LINES[format_name].format_map(marks))
    if not re.search(rf"(?<![\w\x02]){wanted}", re.sub("[\0-\2]", "?", line).format_map(marks)):
        raise TextPartsError(
            f"option_block drops a control line: in {format_name} the option line must hold "
            f"{OPTION_LINES[format_name]}."
        )
