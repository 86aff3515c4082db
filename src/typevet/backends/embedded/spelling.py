"""What to write in place of a character that FLAN-T5's vocabulary lacks."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

_STAND_INS = {
    "{": "(",
    "}": ")",
    "\\": "/",
    "`": "'",
    "^": "**",
    "~": "-",
    "<": " less than ",
    "→": " -> ",
    "×": " x ",
    "±": " +/- ",
    "−": "-",
    "⁄": "/",
    "μ": "u",
}
_OPENS_TAG = re.compile(r"<(?=[/|!?]?[^\W\d][^<>]*>)")
_ROUGHLY = re.compile(r"~(?= ?[$£€]?\d)")
_REPEATED_SYMBOL = re.compile(r"([^\w\x00-\x7f])\1{3,}")
_KEYS_AND_LINKS = re.compile(r"^(?:[\w -]{1,40}: )+|https?://[!-~]+", re.ASCII | re.MULTILINE)
_RAISED = "⁰¹²³⁴-⁹"
_SET_APART = re.compile(
    rf"[{_RAISED}]+[⁄/][₀-₉]+|⅟[\d₀-₉]+|[¼-¾⅐-⅞↉①-⒛⓪㉑-㉟㊱-㊿]"
    rf"|(?P<raised>[{_RAISED}⁺⁻⁽⁾ⁱⁿᵃᵇᶜᵈᵉᶠᵍʰʲᵏˡᵐᵒᵖʳˢᵗᵘᵛʷˣʸᶻ]+)|(?P<lowered>[₀-₉]+)"
)
_EXPONENT = re.compile(r".*\d.*|[+−]?[iknxy]")  # and not the end of 1st, or the charge of Na+
_ONE_TERM = re.compile(r"[+−]?\w+[+−]?|\(.*\)")


def numbers_in_line(text: str) -> str:
    """`10²` as `10^2` and `1½` as `1 1/2`, which Unicode folding would make 102 and 11/2."""
    return text if text.isascii() else _SET_APART.sub(_in_line, text)


def _in_line(found: re.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", found[0])
    before = found.string[max(found.start() - 2, 0) : found.start()]
    last, following = before[-1:], found.string[found.end() : found.end() + 1]
    if found["raised"] and not _EXPONENT.fullmatch(plain):
        return plain
    if found["raised"] and (last.isalnum() or last in (")", "]")):
        plain = f"^{plain}" if _ONE_TERM.fullmatch(plain) else f"^({plain})"
    elif found["lowered"] and last.isdecimal():
        plain = f"_{plain}"
    elif before.rstrip(".,")[-1:].isnumeric():
        plain = f" {plain}"
    return plain + " " * following.isdecimal()


def respell(text: str, alphabet: frozenset[str]) -> str:
    """`text` in `alphabet`. No `<` opens a tag any more, so none can be a special token."""
    text = _ROUGHLY.sub(" about ", _OPENS_TAG.sub("«", text))
    if missing := set(text) - alphabet:
        text = _REPEATED_SYMBOL.sub(r"\1\1\1", text)
        text = text.translate({ord(character): _stand_in(character) for character in missing})
    return " ".join(text.split())


def mostly_unreadable(text: str) -> bool:
    """Whether most of it is in a script other than Latin, which respelling cannot rescue.

    An object's keys and links are in Latin letters whatever the language, so they do not count.
    """
    return not text.isascii() and sum(map(_readability, _KEYS_AND_LINKS.sub("", text))) < 0


@lru_cache(maxsize=4096)
def _stand_in(character: str) -> str:
    if character.isspace():
        return " "
    if character in _STAND_INS:
        return _STAND_INS[character]
    name = unicodedata.name(character, "").lower()
    category = unicodedata.category(character)
    plain = anyascii(character)
    is_emoji = category == "So" and len(plain) > 2 and plain.startswith(":")
    if category in ("Sm", "Sc") or is_emoji:  # by name, since the nearest ASCII to ≠ is =
        return f" {name.removesuffix(' sign')} "
    if name.startswith(("greek small letter", "greek capital letter")):
        return name.partition(" letter ")[2].partition(" with ")[0]
    if category in ("Cc", "Cf", "Mn", "Sk"):
        return ""
    return "".join(_STAND_INS.get(letter, letter) for letter in plain) or "?"


@lru_cache(maxsize=4096)
def _readability(character: str) -> int:
    """1 for a Latin letter. Another script counts against, by the letters that it stands for."""
    if character == "\ufffd" or unicodedata.category(character) in ("Co", "Cn"):
        return -1
    if not character.isalpha():
        return 0
    if unicodedata.name(character, "").startswith("LATIN"):
        return 1
    return -max(1, len(anyascii(character)))
