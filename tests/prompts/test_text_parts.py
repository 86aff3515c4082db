import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from typevet import InputError, Judge, TextParts
from typevet.testing import FakeScoringPort

BLOCK = "{question}\n{control} → {label}{description}\n{answer_rule}"
CONTEXT = "{context}\n{field_block}"


def rendered(state, **parts):
    question = {
        "type": "choice",
        "instructions": "Which {one}?",
        "criteria": {"a": "first", "b": ""},
    }
    port = FakeScoringPort()
    Judge({"questions": {"q": question}, "text_parts": parts}, port=port, cache=False).judge(state)
    return port.prompts[0].text


def test_the_default_layout():
    assert rendered("Hi {there}").startswith(
        "Hi {there}\n\nq: Which {one}?\n\nOptions:\n0 → a: first\n1 → b\n\n"
    )


@pytest.mark.parametrize(
    ("part", "template", "rule"),
    [
        ("option_block", BLOCK.replace("{answer_rule}", ""), "missing the required"),
        ("option_block", BLOCK + "{question}", "more than once"),
        ("option_block", BLOCK + "{gold}", "unknown placeholder"),
        ("option_block", BLOCK + "{name!r}", "conversion"),
        ("option_block", BLOCK + "{name:>9}", "format spec"),
        ("option_block", BLOCK.replace(" → ", " = "), "drops a control line"),
        ("option_block", BLOCK.replace("{control}", "x{control}"), "drops a control line"),
        ("option_block", BLOCK.replace("\n", " "), "on the option line"),
        ("context_template", "{context.__class__}{field_block}", "unknown placeholder"),
        ("context_template", CONTEXT + "{", "unmatched brace"),
        ("context_template", CONTEXT + "Correct_Answer", "gold-reference"),
        ("context_template", CONTEXT + "<__media__>", "media marker"),
        ("context_template", CONTEXT + "<|think|>", "turn marker"),
        ("framing_preamble", "<start_of_turn>", "turn marker"),
        ("framing_preamble", "x" * 100_001, "longer than"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_template_is_refused_without_being_quoted(part, template, rule):
    with pytest.raises(InputError, match=f"{part} .*{rule}") as refused:
        TextParts(**{part: "private\n" + template})
    assert "private" not in str(refused.value)


def test_the_receipt_block_holds_digests():
    digest = hashlib.sha256(CONTEXT.encode()).hexdigest()
    expected = {"option_block": "default", "context_template": digest}
    assert TextParts(context_template=CONTEXT).receipt() == expected


_PIECES = ["{", "}", "{{", "}}", "\n", "!", ":", "{name}", "{}", "{0}", "\0", "→", "x", "[", "."]


@settings(max_examples=400)
@given(st.sampled_from(["option_block", "context_template"]), st.data())
def test_any_edited_template_is_refused_or_renders_everything_once(part, data):
    template = BLOCK if part == "option_block" else CONTEXT
    for piece in data.draw(st.lists(st.sampled_from(_PIECES), max_size=4)):
        at = data.draw(st.integers(0, len(template)))
        template = template[:at] + piece + template[at:]
    try:
        text = rendered("STATE {label}", **{part: template})
    except InputError:
        return
    assert [text.count(piece) for piece in ("STATE {label}", "Which {one}?", "1 → b")] == [1, 1, 1]
