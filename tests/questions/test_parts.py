import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import (
    Choice,
    Config,
    InputError,
    Noul,
    Score,
    part_roles,
    part_table,
    question_from_parts,
    question_mapping,
    seed_mapping,
)

words = st.text(min_size=1).filter(str.strip)
questions = st.one_of(
    st.builds(
        Noul,
        instructions=words,
        criteria=st.fixed_dictionaries({}, optional={"true": words, "false": words}),
    ),
    st.builds(
        Choice, instructions=words, criteria=st.dictionaries(words, st.none() | words, min_size=2)
    ),
    st.builds(Score, instructions=words, criteria=st.lists(words, min_size=2, max_size=9)),
)


@given(questions)
def test_a_question_survives_being_taken_apart(question):
    parts = question_mapping(question)
    rebuilt = question_from_parts(question, parts)
    assert (rebuilt, rebuilt.labels) == (question, question.labels)
    assert all(name.isidentifier() for name in parts)
    assert parts.keys() <= part_roles(question).keys()


def test_a_choice_names_all_its_options_by_one_rule():
    assert list(part_table(Choice(criteria=["a", "b"]))) == ["criteria_a", "criteria_b"]
    assert part_table(Choice(criteria=["a", "b c"])) == {"option_0": "a", "option_1": "b c"}
    assert part_table(Score(criteria=["low", "high"])) == {"level_0": 0, "level_1": 1}


def test_errors_name_the_part_and_never_the_text():
    with pytest.raises(InputError, match="'a' is not text") as refused:
        seed_mapping(Choice(instructions="?", criteria={"a": {"k": "secret"}, "b": None}))
    assert "secret" not in str(refused.value)
    seed = Noul(instructions="?", criteria={"true": "x"})
    with pytest.raises(InputError, match="'criteria_true' is missing"):
        question_from_parts(seed, {"instructions": "?"})
    with pytest.raises(InputError, match="Unknown part 'other'"):
        question_from_parts(seed, question_mapping(seed) | {"other": "x"})


@pytest.mark.parametrize("keys", [("yes", "no"), ("True", "False"), (True, False), (1, 0)])
def test_noul_criteria_are_understood_however_they_are_keyed(keys):
    assert Noul(criteria=dict(zip(keys, "TF", strict=True))).criteria == {"true": "T", "false": "F"}


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"type": "nuol"}, "Did you mean 'noul'"),
        ({"type": "noul", "criteria": {"maybe": "x"}}, "not 'maybe'"),
        ({"type": "noul", "criteria": {"yes": "x", "true": "y"}}, "twice"),
        ({"type": "choice", "criteria": ["a"]}, "at least 2"),
        ({"type": "choice", "criteria": list(map(str, range(256)))}, "at most 255"),
        ({"type": "score", "criteria": ["a", " "]}, "empty"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(question, message):
    with pytest.raises(InputError, match=message):
        Config.of({"q": question})
