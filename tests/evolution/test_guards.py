import pytest

from typevet.evolution.components import Components
from typevet.evolution.guards import Guards
from typevet.evolution.phrases import followed_by
from typevet.prompts.text_parts import TextParts
from typevet.questions.types import Noul


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Does it name 555\u2011010\u20114477?", "personal_details"),
        ("Does it name 06\u00a012\u00a034\u00a056\u00a078?", "personal_details"),
        ("Does it name 030 / 12 34 56?", "personal_details"),
        ("Does it link to bit.ly/dana?", "personal_details"),
        ("Is it a bill and/or a fee, e.g. 10/20?", None),
        ("\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u062f\u061f", None),
        ("Is it \u202eurgent?", "template_rule"),
    ],
)
def test_details_and_spelling_as_models_write_them(text, reason):
    parts = Components.named(
        "instructions", Noul(instructions="Urgent?"), TextParts(), "letters-v1"
    )
    assert Guards(parts, []).objection(parts.seed, {"instructions": text}) == reason


def test_a_question_in_another_script_gets_no_second_full_stop():
    assert followed_by("紧急吗\uff1f", "Yes or no?") == "紧急吗\uff1f Yes or no?"
