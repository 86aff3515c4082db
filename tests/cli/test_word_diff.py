from hypothesis import given
from hypothesis import strategies as st

from typevet.cli.word_diff import word_diff
from typevet.receipts.gate.edits import word_edits


def test_changed_words_read_without_colour():
    shown = word_diff("Is this message spam?", "Is this text a scam?").plain
    assert shown == "Is this [-message spam-]{+text a scam+}?"


def test_escape_sequences_and_markup_stay_text():
    assert word_diff("", "\x1b[2J[bold]").plain == r"{+\x1b[2J[bold]+}"


@given(st.text("ab \n{}'."), st.text("ab \n{}'."))
def test_the_edits_spell_both_wordings(old, new):
    edits = word_edits(old, new)
    assert "".join(edit.text for edit in edits if edit.fate != "added") == old
    assert "".join(edit.text for edit in edits if edit.fate != "removed") == new
