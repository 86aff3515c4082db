import pytest

from tests.evolving import QUESTION, evolve, make_rows, names_a_topic, reader
from typevet.evolution.phrases import Reading, with_article
from typevet.testing import FakeScoringPort


def winner(hinted, rows=None, **options):
    result = evolve(rows, port=FakeScoringPort(reader(hinted)), **options)
    assert result.improved
    return result.evolved_parts


def test_where_forms_score_alike_the_question_keeps_its_claim():
    assert winner(names_a_topic)["instructions"].count("urgent") == 1


def rows_with_nouns():
    rows = make_rows()
    for row in rows:
        *before, topic, number = row["state"].split()
        row["state"] = f"{' '.join(before)} the {topic} in {number}"
    return rows


def test_an_open_question_never_loses_the_criterion_that_gives_its_yes():
    def reply(prompt):
        bare = "B: yes\n" in prompt.text
        odds = reader(lambda text: "what is" in text)(prompt)
        return (
            [odd**3 / sum(o**3 for o in odds) for odd in odds]
            if bare and "what is" in prompt.text
            else odds
        )

    result = evolve(rows_with_nouns(), port=FakeScoringPort(reply), budget=2000)
    assert "what is" in result.evolved_parts["instructions"]
    assert result.evolved_parts["criteria_true"]
    assert "empty" in [entry["reason"] for entry in result.receipt["history"]]


def test_cues_that_train_rows_use_as_nouns_get_their_article():
    rows = rows_with_nouns()
    parts = winner(lambda text: "an outage" in text and "what is" in text, rows, budget=2000)
    assert parts["instructions"] == "Check whether it is urgent: what is this message about?"
    assert set(parts["criteria_true"].replace(" or", ",").split(", ")) == {
        "an outage",
        "a breach",
        "a crash",
    }
    assert parts["criteria_false"] == "something else"


def test_a_frozen_criterion_gets_no_catch_all():
    parts = winner(names_a_topic, components="instructions")
    assert parts["criteria_false"] == QUESTION["criteria"]["false"]


def test_a_trait_is_added_to_a_description_and_never_replaces_it():
    rows = make_rows()
    for row in rows:
        row["state"] += " $5" * (row["gold"] == "1")
    parts = winner(lambda wording: "has a price" in wording, rows, components="criteria_true")
    assert parts["criteria_true"].startswith("It is urgent. It has a price.")


@pytest.mark.parametrize(
    ("instructions", "headed"),
    [
        ("Is this post spam?", "Spam check: is it so?"),
        ("Is this post a refund request?", "Refund request check: is it so?"),
        ("Is this post urgent?", "Check whether it is urgent: is it so?"),
        ("Is this post from a bot?", "Is this post from a bot? Is it so?"),
        ("Is this post about billing?", "Is this post about billing? Is it so?"),
        ("Is this post spam ?", "Spam check: is it so?"),
        ("Is this post a ?", "A check: is it so?"),
        ("Is this spam?", "Is this spam? Is it so?"),
        ("Does this post praise us?", "Does this post praise us? Is it so?"),
    ],
)
def test_a_heading_carries_the_claim(instructions, headed):
    assert Reading.of(instructions).headed("Is it so?") == headed


def test_articles():
    nouns = ["prize", "offer", "user", "update", "bonus", "address", "details", "cash"]
    assert ", ".join(map(with_article, nouns)) == (
        "a prize, an offer, a user, an update, a bonus, an address, details, cash"
    )
