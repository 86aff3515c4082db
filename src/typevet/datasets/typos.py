"""What editors and web pages do to typed text: undone where that is safe, named where not."""

import re
import unicodedata

_CAUSES = (
    (r"^\s*```", "Remove the ``` lines that were copied with the text."),
    (r"""(^|[=:,\[{])\s*[“”„‘’]|^[^"]*"[^"]*[“”]\W*$""", 'Type straight quotes ("), not curly.'),
    (r"^\s*(//|/\*)", "This format has no // or /* comments."),
    (r"[\u200b-\u200d\u2060\ufeff]", "The line holds an invisible character: retype it."),
    (r"""[A-Za-z]:\\|\\(?![\\"/bfnrt]|u[0-9a-fA-F]{4})""", "Write a backslash as \\\\ or /."),
    (r"[=:]\s*(True|False|None)\b", "Write true and false in lower case, and leave out None."),
)


def tidied(text: str) -> str:
    """With accents composed and no-break spaces as spaces: the same to the eye, so to a judge."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def likely_cause(line: str) -> str:
    """A sentence to follow a parser's complaint about `line`, with a space before it."""
    for pattern, cause in _CAUSES:
        if re.search(pattern, line[:2000]):
            return f" {cause}"
    return ""
