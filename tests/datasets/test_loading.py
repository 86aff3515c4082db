"""Columns, gold, ids and splits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typevet import Choice, InputError, Noul, Score
from typevet.datasets.loading import load_rows
from typevet.datasets.options import Columns

TEAM = Choice(criteria=["billing", "tech support", "None"])
MOOD = Score(criteria=["Bad", "Fine", "Good"])


def load(rows, question=None, recorded=False, **columns):
    return list(load_rows(rows, {"q": question or Noul()}, Columns(**columns), recorded=recorded))


def golds(values, question=None, **columns):
    rows = [{"text": f"row {at}", "label": value} for at, value in enumerate(values)]
    return [row.gold.get("q") for row in load(rows, question, **columns)]


def test_gold_as_people_write_it():
    assert golds([1, "1", 1.0, "1.0", True, "true", " Yes "]) == [1] * 7
    assert golds([0, "0,0", False, "NO", "", None, float("nan")]) == [0] * 4 + [None] * 3
    assert golds(["Spam", "ham", "HAM "], positive="spam") == [1, 0, 0]
    assert golds(["BILLING", "Tech_Support", "None"], TEAM) == [0, 1, 2]
    assert golds([0, "2.0", "fine"], MOOD) == [0, 2, 1]
    assert golds([1, 3], MOOD, first_level=1) == [0, 2]
    assert golds([1, 3], Score(criteria=["1", "2", "3"])) == [0, 2]


@pytest.mark.parametrize(
    ("values", "question", "columns", "message"),
    [
        (["spam"], None, {}, "--positive"),
        (["spam", "ham", "sapm"], None, {"positive": "spam"}, "'ham', 'sapm'"),
        (["spam", "ham"], None, {"positive": "junk"}, "no row has the positive label"),
        (["biling"], TEAM, {}, "Did you mean 'billing'"),
        ([3], MOOD, {}, "from 0 to 2.*first_level"),
        ([1, 2], Score(criteria=["1", "2", "3"]), {}, "names or their positions"),
    ],
)
def test_gold_in_doubt_is_refused(values, question, columns, message):
    with pytest.raises(InputError, match=message):
        golds(values, question, **columns)


def test_all_problems_come_at_once(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,text,label\na,one,1\na,two,0\nb,,1\nc,four,maybe\nd,five,maybe\n")
    with pytest.raises(InputError) as refused:
        load(path)
    assert [line.split(":")[0].strip() for line in str(refused.value).splitlines()] == [
        "4 problems in the rows",
        f"{path}, line 3",
        f"{path}, line 4",
        f"{path}, lines 5, 6",
    ]
    assert "also on line 2" in str(refused.value)


@pytest.mark.parametrize(
    "row",
    [
        {"text": "a", "message": "b"},
        {"prompt": "a", "response": "b"},
        {"state": "open", "body": "b"},
        {"question": "Is it?", "text": "b"},
        {"v1": "a", "v2": "b"},
    ],
)
def test_a_state_in_doubt_is_asked_for(row):
    with pytest.raises(InputError, match="--state-column"):
        load([row])
    assert load([row], state=list(row))[0].state == row


def test_two_gold_columns_are_asked_about():
    row = {"text": "a", "label": 1, "expected": 0}
    with pytest.raises(InputError, match="--gold-column"):
        load([row])
    assert load([row], gold="expected")[0].gold == {"q": 0}
    with pytest.raises(InputError, match="no column 'expcted'"):
        load([row], gold="expcted")


def test_only_the_state_column_is_the_state():
    row = {"text": "a", "label": 1, "reason": "it is spam"}
    assert load([row])[0].state == "a"
    with pytest.raises(InputError, match="holds the gold"):
        load([row], state=["text", "label"])


def test_a_column_that_tells_the_gold_is_refused():
    rows = [
        {"text": f"row {n}", "stars": n % 5, "channel": n % 3, "label": n % 5 > 2}
        for n in range(30)
    ]
    with pytest.raises(InputError, match="'stars' in the state tells the gold"):
        load(rows, state=["text", "stars"])
    assert len(load(rows, state=["text", "stars"], trusted="stars")) == 30
    assert len(load(rows, state=["text", "channel"])) == 30


def test_gold_inside_an_object_state_is_refused():
    rows = [{"state": {"text": f"row {n}", "label": n % 2}, "gold": n % 2} for n in range(4)]
    with pytest.raises(InputError, match="'label' in the state tells the gold"):
        load(rows)


def test_several_questions_take_a_mapping_or_their_own_columns():
    questions = {"spam": Noul(), "team": TEAM}
    for row in ({"gold": {"spam": 1, "team": "billing"}}, {"Spam": "yes", "Team": "billing"}):
        [checked] = load_rows([{"text": "a", **row}], questions)
        assert checked.gold == {"spam": 1, "team": 0}
    with pytest.raises(InputError, match="one gold for 2 questions"):
        load_rows([{"text": "a", "gold": 1}], questions)


def test_a_row_may_bring_its_question():
    [row] = load_rows([{"text": "a", "gold": "Good", "question": MOOD.model_dump()}], {})
    assert (row.own_question, row.questions, row.gold) == (True, {"score": MOOD}, {"score": 2})


@given(st.lists(st.text("abc", min_size=1), min_size=1, unique=True), st.randoms())
def test_ids_and_splits_stay_put_as_a_file_grows_and_is_relabelled(texts, chance):
    before = {row.state: (row.record_id, row.split) for row in load(texts)}
    grown = [{"text": text, "gold": chance.randrange(2)} for text in [*texts, "new"]]
    chance.shuffle(grown)
    assert before.items() <= {r.state: (r.record_id, r.split) for r in load(grown)}.items()


def test_duplicates_and_groups_share_a_split():
    rows = load(
        [f"{word}{gap}{n}" for n in range(20) for word, gap in [("a", " "), ("A", "  ")] * 2]
    )
    assert len({row.record_id for row in rows}) == 80
    assert len({(row.twin_digest, row.split) for row in rows}) == 20
    rows = load([{"text": f"row {n}", "group": n % 10} for n in range(50)])
    assert len({(row.group, row.split) for row in rows}) == 10
    with pytest.raises(InputError, match="is in the splits"):
        load([{"text": split, "group": 1, "split": split} for split in ("train", "test")])


def test_split_names_and_selection():
    names = ["Train", "DEV", "Held-out", "test.", "public"]
    dataset = load_rows([{"text": name, "split": name} for name in names], {"q": Noul()})
    assert list(dataset.splits) == ["train", "validation", "held_out", "held_out", "public"]
    assert [row.state for row in dataset.select("test", limit=1)] == ["Held-out"]
    with pytest.raises(InputError, match="The rows have: 'train'"):
        dataset.select("tset")


@pytest.mark.parametrize(
    "value", [0.25, "0.25", "0,25", "25%", [0.75, 0.25], {"Yes": 0.25, "no": 0.75}]
)
def test_recorded_probabilities(value):
    assert load([{"id": 1, "probability": value}], recorded=True)[0].recorded == {"q": (0.75, 0.25)}


@pytest.mark.parametrize("value", [7.0, float("nan"), "", -0.1, "n/a", [0.9, 0.9], {"true": 0.2}])
def test_a_bad_probability_names_its_row(value):
    with pytest.raises(InputError, match="row 1: id 'a7'"):
        load([{"id": "a7", "probability": value}], recorded=True)


@pytest.mark.parametrize("column", ["text", "id", "split", "group"])
def test_half_a_character_is_refused(column):
    with pytest.raises(InputError, match=r"row 1: .*half of a character"):
        load([{"text": "a", column: "\ud83d"}])


def test_probabilities_without_text_point_to_the_recorded_backend():
    with pytest.raises(InputError, match="--backend recorded"):
        load([{"id": 1, "probability": 0.5}])
