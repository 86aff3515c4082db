"""The bits of English that built-in edits are made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

CATCH_ALL = "something else"

_NOUNS = (
    "message|e-?mail|mail|review|sentence|comment|post|tweet|ticket|passage|paragraph|article"
    "|document|headline|title|abstract|summary|answer|response|reply|request|question|query"
    "|report|note|description|statement|transcript|conversation|chat|snippet|text"
)
_NO_ARTICLE = re.compile(
    r".*[^siu]s|access|advice|cash|content|data|evidence|feedback|food|help|information|money"
    r"|music|people|research|software|staff|support|water|weather|work"
)
_SENTENCE_ENDS = ".?!:\u3002\uff1f\uff01\uff1a\u061f\u0964"
_SUBJECT = re.compile(rf"\b(?:this|the following|the)\s+((?:[\w-]+ )?(?:{_NOUNS}))\b", re.I)
_ADJECTIVE = re.compile(
    r"(?!an? |the )[\w -]+(?:ent|ant|ive|ful|ous|al|ic|ed|ing|ble|ate|te|fe|de|y|ect)"
)


@dataclass(frozen=True)
class Reading:
    """Of "Is this text message spam?": the subject "text message" and the claim "spam"."""

    asked: str
    subject: str
    claim: str | None

    @classmethod
    def of(cls, instructions: str) -> "Reading":
        found = _SUBJECT.search(instructions)
        if found is None:
            return cls(instructions, "text", None)
        claim = re.fullmatch(r" +(\w[^,.?!\n]{0,39})\?", instructions[found.end() :].rstrip())
        is_claimed = claim and instructions[: found.start()].strip().lower() == "is"
        return cls(instructions, found[1], claim[1].strip() if claim and is_claimed else None)

    @property
    def kind(self) -> str | None:
        """The claim as a noun: "spam" and "a scam" as they are, but "urgent ones"."""
        is_adjective = self.claim and _ADJECTIVE.fullmatch(self.claim)
        return f"{self.claim} ones" if is_adjective else self.claim

    def headed(self, question: str) -> str:
        """As in "Spam check: is this…", so that a new question still says what it is for."""
        named = re.fullmatch(r"an? (\w.*)|([\w-]+)", self.claim or "")
        if named is None:
            return followed_by(self.asked, question)
        if self.kind != self.claim:
            return f"Check whether it is {self.claim}: {lower_first(question)}"
        name = named[1] or named[2]
        return f"{name[0].upper()}{name[1:]} check: {lower_first(question)}"


def asks_for_a_topic(question: str) -> bool:
    """Such a question has a yes or no only through its criteria."""
    return bool(re.search(r"\bwhat is this [\w -]+ about\?", question, re.IGNORECASE))


def with_article(noun: str) -> str:
    if _NO_ARTICLE.fullmatch(noun):
        return noun
    return f"{'an' if re.match(r'(?!eu|one|uni|us[ae])[aeiou]|hour', noun) else 'a'} {noun}"


def listing(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} or {items[-1]}" if len(items) > 1 else "".join(items)


def followed_by(text: str, sentence: str) -> str:
    text = text.rstrip()
    return f"{text}{'' if text[-1] in _SENTENCE_ENDS else '.'} {sentence}" if text else sentence


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:] if text[1:2].islower() else text
