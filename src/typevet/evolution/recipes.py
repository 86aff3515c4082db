"""A part's text as a frame with cues in it, so that later edits can change the cues alone."""

from dataclasses import dataclass

from typevet.evolution.phrases import listing, with_article

WORDS, TRAITS = "\ue000", "\ue001"
"""Where the lists go in a frame, as one list if they touch. Braces could be the user's own."""


@dataclass(frozen=True)
class Recipe:
    frame: str
    label: int
    words: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    nouns: bool = False
    """Whether the words name things, and so read "a prize" and not "prize"."""

    @property
    def is_whole(self) -> bool:
        return bool(
            (self.words or WORDS not in self.frame) and (self.traits or TRAITS not in self.frame)
        )

    @property
    def text(self) -> str:
        words = tuple(map(with_article, self.words)) if self.nouns else self.words
        text = self.frame.replace(WORDS + TRAITS, listing(words + self.traits))
        return text.replace(WORDS, listing(words)).replace(TRAITS, listing(self.traits))


class RecipeBook(dict[str, Recipe]):
    """By the text that each one makes."""

    def write(self, recipe: Recipe) -> str:
        self[recipe.text] = recipe
        return recipe.text
