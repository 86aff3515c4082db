import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.receipts.gate.builders import NOUL, draw, jittered, noul, recorded, rows_of, undecided
from typevet.errors import InputError
from typevet.receipts.gate.diffing import diff_receipts
from typevet.workflows.judging import judge_rows

GOLD, YES = draw(300)


@pytest.fixture(scope="module")
def base():
    return noul(GOLD, YES)


def verdicts(diff, name="spam"):
    return {(check.metric, check.rule): check.verdict for check in diff.questions[name].checks}


@pytest.mark.parametrize("count", [2, 12, 40, 300])
def test_a_rerun_passes_however_few_its_rows(count):
    gold, yes = draw(count)
    diff = diff_receipts(noul(gold, yes), noul(gold, jittered(yes, 1e-5)))
    assert (diff.verdict, diff.exit_code, diff.changes, bool(diff)) == ("pass", 0, [], True)


def test_jitter_of_a_tenth_of_a_nat_fails_at_most_5_of_100_diffs():
    gold, yes = draw(100)
    base = noul(gold, yes)
    diffs = [diff_receipts(base, noul(gold, jittered(yes, 0.1, seed))) for seed in range(100)]
    assert sum(not diff for diff in diffs) <= 5


def test_the_same_decisions_with_a_worse_brier_have_regressed():
    gold = np.arange(200) % 2
    said = np.where(np.arange(200) < 160, gold, 1 - gold)
    base, new = (noul(gold, np.where(said, sure, 1 - sure)) for sure in (0.8, 0.526))
    diff = diff_receipts(base, new)
    brier = diff.questions["spam"].metrics["brier"]
    assert (brier.base, brier.new) == pytest.approx((0.16, 0.235), abs=1e-3)
    assert (diff.verdict, diff.exit_code, bool(diff)) == ("regressed", 1, False)
    assert diff.questions["spam"].flips == []


def test_a_sure_rise_inside_the_margin_passes():
    diff = diff_receipts(noul([1] * 200, [0.9] * 200), noul([1] * 200, [0.86] * 200))
    assert diff.questions["spam"].metrics["brier"].interval[0] > 0
    assert diff.verdict == "pass"


def test_a_threshold_that_ruins_accuracy_regresses_though_brier_holds(base):
    diff = diff_receipts(base, noul(GOLD, YES, NOUL | {"threshold": 0.99}))
    assert verdicts(diff) == {("brier", "margin"): "pass", ("accuracy", "margin"): "regressed"}
    assert diff.exit_code == 1


@pytest.mark.parametrize(
    ("count", "broken", "verdict"),
    [(1000, 20, "pass"), (1000, 21, "regressed"), (100, 3, "pass"), (100, 6, "regressed")],
)
def test_accuracy_must_fall_beyond_both_chance_and_the_margin(count, broken, verdict):
    after = np.where(np.arange(count) < broken, 0.499, 0.501)
    diff = diff_receipts(noul([1] * count, [0.501] * count), noul([1] * count, after))
    assert diff.verdict == verdict


def test_the_rows_needed_do_settle_it_and_half_of_them_do_not():
    diff = diff_receipts(*undecided(200))
    assert (diff.verdict, diff.exit_code) == ("inconclusive", 3)
    assert f"About {diff.rows_needed:,} rows" in diff.summary
    assert diff_receipts(*undecided(diff.rows_needed)).verdict == "pass"
    assert diff_receipts(*undecided(diff.rows_needed // 2)).verdict == "inconclusive"


def test_accepting_lets_through_only_the_inconclusive(base):
    diff = diff_receipts(*undecided(), accept_inconclusive=True)
    assert (diff.verdict, diff.exit_code, diff.accepted) == ("inconclusive", 0, True)
    assert diff_receipts(base, noul(GOLD, 1 - YES), accept_inconclusive=True).exit_code == 1


def test_a_sure_judge_whose_odds_moved_is_not_cleared_by_a_few_rows():
    diff = diff_receipts(noul([0] * 30, [1e-9] * 30), noul([0] * 30, [1e-3] * 30))
    assert diff.verdict == "inconclusive"


def test_one_row_proves_nothing():
    diff = diff_receipts(noul([1], [0.9]), noul([1], [0.9]))
    assert (diff.verdict, diff.questions["spam"].metrics["brier"].interval) == (
        "inconclusive",
        None,
    )


@pytest.mark.parametrize("sides", [(True, True), (True, False), (False, True)])
def test_a_group_on_either_side_counts_once(sides):
    before, after = np.full(400, 0.9), np.where(np.arange(400) < 40, 0.1, 0.9)
    groups = [{"group": [f"g{at // 40}" for at in range(400)]} if on else {} for on in sides]
    assert diff_receipts(noul([1] * 400, before), noul([1] * 400, after)).verdict == "regressed"
    diff = diff_receipts(noul([1] * 400, before, **groups[0]), noul([1] * 400, after, **groups[1]))
    assert (diff.verdict, diff.questions["spam"].rows["units"]) == ("inconclusive", 10)


def test_questions_share_the_false_alarm_budget():
    def receipt(names, first):
        rows = [
            {
                "record_id": f"r{at}",
                "gold": dict.fromkeys(names, "1"),
                "probabilities": dict.fromkeys(names, 0.9) | {"a": p},
            }
            for at, p in enumerate(first)
        ]
        return judge_rows(rows, {"questions": dict.fromkeys(names, NOUL)}, backend="recorded")

    before, after = [0.9] * 100, [0.1] * 6 + [0.9] * 94
    alone, among = (diff_receipts(receipt(n, before), receipt(n, after)) for n in ("a", "abcdefgh"))
    assert (alone.verdict, among.verdict) == ("regressed", "inconclusive")
    (least, most), (shared_least, same_most) = (
        diff.questions["a"].checks[0].bounds for diff in (alone, among)
    )
    assert shared_least < 0 < least
    assert same_most == most


@pytest.mark.parametrize(
    "metric", ["brier", "accuracy", "ece", "kappa", "log_loss", "macro_f1", "auroc"]
)
def test_every_metric_takes_a_margin_and_a_floor_the_right_way_up(base, metric):
    worse = noul(GOLD, np.where(np.arange(300) % 3, YES, 1 - YES))
    halfway = (base.metrics["spam"][metric] + worse.metrics["spam"][metric]) / 2
    limits = {"margins": {metric: 0.03}, "floors": {metric: halfway}}
    for pair, verdict in (((base, worse), "regressed"), ((worse, base), "pass")):
        found = verdicts(diff_receipts(*pair, **limits))
        assert found[metric, "margin"] == found[metric, "floor"] == verdict
    assert diff_receipts(base, base, **limits)


def test_a_floor_holds_though_nothing_changed_and_may_be_met_exactly(base):
    accuracy = base.metrics["spam"]["accuracy"]
    assert diff_receipts(base, base, floors={"accuracy": accuracy})
    assert diff_receipts(base, base, floors={"spam.accuracy": accuracy + 1e-6}).exit_code == 1


def test_abstaining_more_can_be_gated(base):
    shy = noul(GOLD, YES, NOUL | {"abstain_below": 0.95})
    diff = diff_receipts(base, shy, margins={"coverage": 0.1}, floors={"answered_accuracy": 0.95})
    assert verdicts(diff)["coverage", "margin"] == "regressed"
    assert verdicts(diff)["answered_accuracy", "floor"] == "pass"
    found = diff.questions["spam"].metrics["answered_accuracy"]
    assert found.new == pytest.approx(shy.metrics["spam"]["answered_accuracy"])
    assert diff_receipts(shy, base, floors={"answered_accuracy": 0.95}).verdict == "regressed"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (None, 0.8, "pass"),
        (0.8, 0.8, "pass"),
        (None, 0.995, "regressed"),
        (0.8, 0.95, "regressed"),
        (0.9, None, "regressed"),
        (None, 1.0, "incomplete"),
    ],
)
def test_abstention_is_gated_by_default(before, after, verdict):
    sides = (noul(GOLD, YES, NOUL | {"abstain_below": level}) for level in (before, after))
    assert diff_receipts(*sides).verdict == verdict


def test_brier_cannot_vouch_for_a_new_threshold():
    yes, groups = [0.8] * 150 + [0.99] * 150, [f"g{at // 75}" for at in range(300)]
    before, after = (
        noul([1] * 300, yes, NOUL | {"threshold": level}, group=groups) for level in (0.5, 0.9)
    )
    diff = diff_receipts(before, after)
    assert diff.questions["spam"].metrics["accuracy"].difference == -0.5
    assert (diff.verdict, diff.exit_code) == ("inconclusive", 3)


def test_arguments_beat_the_config_and_a_question_beats_all_questions(base):
    def margin(gate, **chosen):
        return diff_receipts(base, base, {"gate": gate}, **chosen).questions["spam"].checks[0].limit

    table = {"margins": {"spam": {"brier": 0.3}, "brier": 0.2}}
    assert (margin({}), margin(table), margin(table, margins={"brier": 0.4})) == (0.02, 0.3, 0.4)


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"margin": 0.1}, "Did you mean 'margins'"),
        ({"margins": 0.1}, "must be a table"),
        ({"margins": {"breir": 0.1}}, "Did you mean 'brier'"),
        ({"margins": {"brier": float("nan")}}, "must be a number"),
        ({"margins": {"brier": -0.1}}, "from 0 to 1"),
        ({"floors": {"accuracy": 90}}, "write 5% as 0.05"),
        ({"floors": {"spma.accuracy": 0.9}}, "Did you mean 'spam'"),
        ({"floors": {"mae": 0.5}}, "no question has mae"),
        ({"accept_inconclusive": "no"}, "true or false"),
    ],
)
def test_a_limit_that_would_gate_nothing_is_refused(base, gate, words):
    with pytest.raises(InputError, match=words):
        diff_receipts(base, base, {"gate": gate})


def test_a_config_may_limit_a_question_that_these_receipts_lack(base):
    config = {"questions": {"rude": NOUL}, "gate": {"floors": {"rude.accuracy": 1}}}
    assert "rude" in diff_receipts(base, base, config).notes[0]
    with pytest.raises(InputError, match="unknown question 'rude'"):
        diff_receipts(base, base, config, floors={"rude.accuracy": 1})


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 1), st.floats(0, 1)), min_size=2))
def test_swapping_sides_mirrors_every_figure_and_row_order_moves_none(rows):
    gold, before, after = zip(*rows, strict=True)
    base, new = noul(gold, before), noul(gold, after)
    there, back = (diff_receipts(*pair).questions["spam"] for pair in ((base, new), (new, base)))
    backwards = (recorded(rows_of(gold, yes)[::-1]) for yes in (before, after))
    assert diff_receipts(*backwards).questions["spam"] == there
    for metric, found in there.metrics.items():
        assert found.new == pytest.approx(new.metrics["spam"][metric])
        if found.difference is not None:
            assert found.difference == pytest.approx(-back.metrics[metric].difference)
            assert found.interval[0] <= found.difference <= found.interval[1]


def test_three_rows_of_a_rare_label_cannot_prove_a_margin_on_kappa():
    gold = np.arange(300) < 3
    base, new = (noul(gold * 1, np.where(gold, 0.99, no)) for no in (1e-9, 1e-3))
    found = verdicts(diff_receipts(base, new, margins={"kappa": 0.1}))
    assert (found["brier", "margin"], found["kappa", "margin"]) == ("pass", "inconclusive")
