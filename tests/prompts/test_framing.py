import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import Choice, Noul, TextParts
from typevet.prompts.controls import CONTROLS_V1
from typevet.prompts.framing import (
    ServedTemplateClass,
    classify_served_template,
    compose_scoring_prefix,
    frame_as,
    marked_text,
)
from typevet.prompts.markers import BREAK, MEDIA_MARKER, TURN_MARKERS, defuse
from typevet.prompts.prompt import Case, Message

GEMMA4 = "<|turn>system\nS<turn|>\n<|turn>user\nU<turn|>\n<|turn>model\n"
TURNS = {
    "chatml": "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nU<|im_end|>\n"
    "<|im_start|>assistant\n",
    "native_gemma3_turn": "<start_of_turn>user\nS\n\nU<end_of_turn>\n<start_of_turn>model\n",
    "native_gemma4_turn": GEMMA4 + "<|channel>thought\n<channel|>",
    "native_gemma4_small_turn": GEMMA4,
}
SPECIAL = (*TURN_MARKERS, MEDIA_MARKER, "</s>", "<bos>", "<｜User｜>", "[INST]", "<<SYS>>")


@pytest.mark.parametrize("family", TURNS)
def test_each_family_writes_its_turns_and_is_known_by_them(family):
    messages = [Message("system", ("S",)), Message("user", ("U",))]
    assert frame_as(ServedTemplateClass(family), messages) == TURNS[family]
    assert classify_served_template(TURNS[family]) == family


def test_another_template_is_unsupported():
    assert classify_served_template("[INST] U [/INST]") is ServedTemplateClass.UNSUPPORTED


def test_the_scoring_prefix_ends_at_the_answer():
    expected = "<|im_start|>user\nA\n\nB<|im_end|>\n<|im_start|>assistant\n"
    assert compose_scoring_prefix(context="A", field_block="B") == expected


@given(
    st.lists(st.sampled_from([*SPECIAL, "<", "|", ">", " ", "a"])).map("".join), st.integers(0, 30)
)
def test_no_text_spells_a_marker_however_it_is_split(text, cut):
    marked = marked_text(Message("user", (text[:cut], text[cut:])))
    assert not any(marker in marked for marker in SPECIAL)
    assert marked.replace(BREAK, "") == text


def test_ordinary_text_is_left_alone():
    text = "if a < b || c > d: <div>x[0]</div> <3 [see note]"
    assert defuse(text) == text


def rendered(question):
    questions = {"q": question}
    layout = CONTROLS_V1.layout("q", questions, TextParts(), range(len(question.labels)))
    return layout.prompt(Case({"note": "café {x}"}, questions))


def test_the_text_of_controls_v1_is_frozen():
    assert rendered(Noul(instructions="Is it?", criteria={"yes": "It is."})).text == (
        '{"note": "café {x}"}\n\nq: Is it?\n\nOptions:\n0 → false\n1 → true: It is.\n\n'
        "Answer with 0 or 1 only."
    )


def test_controls_go_on_from_digits_to_capitals():
    prompt = rendered(Choice(criteria=list("mnopqrstuvwx")))
    assert prompt.controls == tuple("0123456789AB")
    assert prompt.text.endswith("B → x\n\nAnswer with 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, A or B only.")
