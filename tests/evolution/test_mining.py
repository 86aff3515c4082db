import numpy as np
import pytest

from typevet.evolution.cues import CueMiner, cue_worth, words_of
from typevet.evolution.phrases import Reading


def miner(true_rows, false_rows):
    return CueMiner(true_rows + false_rows, np.array([1] * len(true_rows) + [0] * len(false_rows)))


OTHERS = [f"lunch at {hour}" for hour in range(30)]


def test_cues_are_common_words_and_traits_but_no_names():
    found = miner([f"ask Priya about outage {n}, see www.status{n}.org" for n in range(9)], OTHERS)
    assert "outage" in found.cues(1, 9)
    assert not any("priya" in cue or "status" in cue for cue in found.cues(1, 9))
    assert found.cues(1, 3, traits=True) == ["a link"]


@pytest.mark.parametrize(
    "row", ["Priya, outage {}", "from: Priya Raman\noutage {}", "outage {} PRIYA"]
)
def test_a_name_is_no_cue_wherever_it_stands(row):
    assert miner([row.format(n) for n in range(9)], OTHERS).cues(1, 9) == ["outage"]


def test_rows_all_in_capitals_still_give_cues():
    assert miner([f"OUTAGE {n}" for n in range(9)], OTHERS).cues(1, 9) == ["outage"]


def test_only_the_thing_that_a_phrase_names_is_a_noun():
    rows = [f"a big prize in {n}, the payment failed, the card twice" for n in range(9)]
    assert miner(rows, OTHERS).cues(1, 9, nouns=True) == ["prize"]


def test_one_repeated_row_gives_no_cue():
    assert miner(["my diagnosis came back"] * 12, OTHERS).cues(1, 3) == []


def test_words_stay_whole_in_other_scripts():
    assert words_of("दोपहर का खाना। Größe 请把钱退给我") == ["दोपहर", "का", "खाना", "größe"]


def test_cues_are_worth_nothing_when_labels_are_random():
    draw = np.random.default_rng(0)
    words = [f"{a}{b}word" for a in "bcdfg" for b in "aeiou"]
    texts = [" ".join(draw.choice(words, 6)) for _ in range(400)]
    assert cue_worth(texts, draw.integers(2, size=400)) < 0.2
    assert cue_worth(texts, np.array([words[0] in text for text in texts], dtype=int)) > 0.5


@pytest.mark.parametrize(
    ("instructions", "subject", "kind"),
    [
        ("Is this text message spam?", "text message", "spam"),
        ("Is the reply a complaint?", "reply", "a complaint"),
        ("Is this ticket urgent?", "ticket", "urgent ones"),
        ("Does this review praise the food?", "review", None),
        ("Ist das dringend?", "text", None),
    ],
)
def test_a_question_is_read_for_its_subject_and_claim(instructions, subject, kind):
    reading = Reading.of(instructions)
    assert (reading.subject, reading.kind) == (subject, kind)
