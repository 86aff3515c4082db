import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet.backends.embedded.backend import EmbeddedBackend, even_batches
from typevet.backends.embedded.spelling import numbers_in_line
from typevet.backends.settings import JudgeSettings
from typevet.errors import RowError
from typevet.prompts.prompt import Message, Prompt

END, SPECIAL = 1, {0, 1, 2, *range(32_000, 32_100)}
QUESTION = "Is this support message, which a customer sent to our shop, a refund request?"


@pytest.fixture(scope="module")
def tokenizer():
    return EmbeddedBackend(JudgeSettings(model="google/flan-t5-small")).tokenizer


def prompt(state, question=QUESTION):
    text = f"{state}\n\n{question}\nOptions:\nA: no\nB: yes\nAnswer with the letter."
    return Prompt((Message("user", (text,)),), ("A", "B"), state=state)


PIECES = ["</s>", "<pad>", "<unk>", "<extra_id_0>", "＜/s＞", "<", "/s", ">", "\u200b", "\x00"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join))
def test_no_text_becomes_a_special_or_unknown_token(tokenizer, text):
    ids = tokenizer.encode(prompt(f"{'Some plain English words. ' * 8}{text}"))
    assert ids[-1] == END
    assert SPECIAL.isdisjoint(ids[:-1])


def test_no_character_of_any_script_becomes_an_unknown_token(tokenizer):
    characters = [chr(code) for code in [*range(0x3400), *range(0x1F300, 0x1F700), 0xD83D]]
    for start in range(0, len(characters), 32):
        text = " ".join(characters[start : start + 32])
        ids = tokenizer.encode(prompt(f"{'understanding ' * 30}{text}"))
        assert SPECIAL.isdisjoint(ids[:-1]), text


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("p < 0.05", "p less than 0.05"),
        ("a ≠ b", "a not equal to b"),
        ("TNF-α", "TNF-alpha"),
        ("Thanks 👍", "Thanks thumbs up"),
        ("£5 for a café", "£5 for a café"),
        ("Łódź", "Lódz"),
        ("Bye</s>now", "Bye«/s>now"),
        ("10² or 10^2", "10**2 or 10**2"),
        ("5×10⁻¹² kg/m²", "5 x 10**-12 kg/m**2"),
        ("2ⁿ⁺¹ and (a+b)³", "2**(n+1) and (a+b)**3"),
        ("1½, 2 ¾, ⅓ and 3¹⁄₁₆", "1 1/2, 2 3/4, 1/3 and 3 1/16"),
        ("101₂ and H₂O", "101_2 and H2O"),
        ("①5 eggs, as in 2019.²", "1 5 eggs, as in 2019. 2"),
        ("1ˢᵗ 2ⁿᵈ 3º Na⁺ ¹⁴C", "1st 2nd 3o Na+ 14C"),
    ],
)
def test_missing_characters_keep_their_meaning(tokenizer, written, read):
    assert tokenizer.as_read(prompt(written)).startswith(f"{read} Is this")


@given(st.text(st.characters(exclude_categories=["No", "Lm"]) | st.sampled_from("12/.⁄ é")))
def test_text_with_no_raised_lowered_or_enclosed_number_is_left_alone(text):
    assert numbers_in_line(text) == text


@pytest.mark.parametrize(
    "state",
    [
        "请退款",
        "Верните деньги",
        "أريد استرداد أموالي",
        "返金してください ok",
        "\ufffd" * 9,
        "order: customer_message: 请退款",
        "请退款 https://shop.example/orders/refund",
    ],
)
def test_a_short_unreadable_row_is_not_hidden_by_a_long_question(tokenizer, state):
    error = tokenizer.encode(prompt(state))
    assert error.code == "unreadable"
    assert "the row" in str(error)


def test_an_unreadable_question_is_named(tokenizer):
    assert "the question" in str(tokenizer.encode(prompt("Hello", "这是退款请求吗？")))


@pytest.mark.parametrize(
    "state",
    ["", "12345", "🎉🎉", "Je voudrais être remboursé", "I ordered the 寿司 set and it was cold"],
)
def test_ordinary_rows_are_readable(tokenizer, state):
    assert not isinstance(tokenizer.encode(prompt(state)), RowError)


@given(st.lists(st.integers(0, 5000), max_size=60), st.integers(1, 8))
def test_batches_hold_every_prompt_once_and_stay_near_their_size(sizes, workers):
    batches = even_batches(sizes, 1800, workers)
    assert sorted(at for batch in batches for at in batch) == list(range(len(sizes)))
    for batch in batches:
        assert sum(sizes[at] for at in batch[1:-1]) <= 1800
