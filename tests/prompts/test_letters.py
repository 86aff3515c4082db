"""The released text of letters-v1. Caches, calibrators and receipts depend on every character."""

import pytest

from typevet.prompts.letters import LETTERS_V1
from typevet.prompts.prompt import Case
from typevet.prompts.text_parts import TextParts
from typevet.questions.types import Choice, Noul, Score


def text_of(state, question):
    questions = {"q": question}
    layout = LETTERS_V1.layout("q", questions, TextParts(), LETTERS_V1.natural_order(question))
    return layout.prompt(Case(state, questions)).text


@pytest.mark.parametrize(
    ("question", "options"),
    [
        (Noul(instructions="Why?", criteria={"true": "An advert."}), "A: no\nB: yes - An advert."),
        (
            Choice(instructions="Why?", criteria={"lost_card": "", "_": "Blank.", "__x__": ""}),
            "A: lost card\nB: _ - Blank.\nC: __x__",
        ),
        (Score(instructions="Why?", criteria=["Bad", "Good"]), "A: Bad\nB: Good"),
    ],
)
def test_text_is_frozen(question, options):
    assert text_of("Hi", question) == f"Hi\n\nWhy?\nOptions:\n{options}\nAnswer with the letter."


def test_an_object_is_written_without_braces():
    state = {"title": "Late", "tags": ["a", 2], "order": {"paid": True, "note": None}}
    written = "title: Late\ntags: a\n2\norder: paid: true\nnote: null\n\n"
    assert text_of(state, Noul(instructions="Why?")).startswith(written)


def test_controls_are_frozen():
    assert "".join(LETTERS_V1.controls) == "ABCDEFGHIJKLMNOPQRSTUVWZ"
