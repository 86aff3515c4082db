import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from typevet.metrics import scores
from typevet.metrics.summary import FIGURES, summarise
from typevet.metrics.units import units_of

KINDS = pytest.mark.parametrize("kind", FIGURES)
seeds, counts = st.integers(0, 2**32), st.integers(1, 60)
pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "error::RuntimeWarning:typevet")


def sample(seed, rows, kind):
    """Every third sample is rounded, which brings ties, zeros and ones."""
    draw = np.random.default_rng(seed)
    width = 2 if kind == "noul" else int(draw.integers(2, 7))
    probabilities = draw.dirichlet(np.full(width, 0.5), rows)
    if seed % 3 == 0:
        probabilities = draw.multinomial(4, probabilities) / 4
    return probabilities, draw.integers(width, size=rows)


def noul(stated, gold, **options):
    stated = np.asarray(stated, float)
    return summarise(np.column_stack([1 - stated, stated]), np.array(gold), kind="noul", **options)


def plain_ece(stated, happened):
    bins = {}
    for p, y in zip(stated, happened, strict=True):
        bins.setdefault(min(int(10 * p), 9), []).append(p - y)
    return sum(abs(sum(gaps)) for gaps in bins.values()) / len(stated)


@KINDS
@given(seeds, counts)
def test_figures_agree_with_scikit_learn(kind, seed, rows):
    probabilities, gold = sample(seed, rows, kind)
    labels = list(range(probabilities.shape[1]))
    chosen = probabilities.argmax(axis=1)
    stated, happened = probabilities.max(axis=1), chosen == gold
    if kind == "noul":
        stated, happened = probabilities[:, 1], gold
        chosen = (stated >= 0.5).astype(int)
    rates = np.tile(np.bincount(gold, minlength=len(labels)) / rows, (rows, 1))
    wanted = {
        "accuracy": oracle.accuracy_score(gold, chosen),
        "brier": oracle.brier_score_loss(gold, probabilities, labels=labels, scale_by_half=True),
        "base_rate_brier": oracle.brier_score_loss(gold, rates, labels=labels, scale_by_half=True),
        "kappa": oracle.cohen_kappa_score(gold, chosen, labels=labels),
        "log_loss": oracle.log_loss(gold, probabilities, labels=labels),
        "macro_f1": oracle.f1_score(gold, chosen, average="macro"),
        "ece": plain_ece(stated, happened),
    }
    if kind == "noul":
        wanted["auroc"] = oracle.roc_auc_score(gold, stated) if len(set(gold)) > 1 else np.nan
    if kind == "score":
        at_most = probabilities.cumsum(axis=1)
        cuts = [oracle.mean_squared_error(gold <= cut, at_most[:, cut]) for cut in labels[:-1]]
        wanted |= {
            "mae": oracle.mean_absolute_error(gold, probabilities @ labels),
            "rps": np.mean(cuts),
            "weighted_kappa": oracle.cohen_kappa_score(
                gold, chosen, labels=labels, weights="quadratic"
            ),
        }
    found = summarise(probabilities, gold, kind=kind)
    for name, value in wanted.items():
        assert found[name] == (None if np.isnan(value) else pytest.approx(value, abs=1e-12)), name
    assert scores.ece(probabilities, gold, kind) == pytest.approx(found["ece"])
    assert scores.kappa(chosen, gold) == pytest.approx(found["kappa"])


@KINDS
@given(seeds, counts)
def test_a_figure_is_a_number_in_its_interval_or_null_with_a_reason(kind, seed, rows):
    block = summarise(*sample(seed, rows, kind), kind=kind)
    json.dumps(block, allow_nan=False)
    for name in FIGURES[kind]:
        assert (block[name] is None) == bool(block["undefined"].get(name))
        if block[name] is not None and rows > 1:
            assert block["intervals"][name][0] <= block[name] <= block["intervals"][name][1]


@KINDS
@given(seeds, counts)
def test_row_order_changes_nothing(kind, seed, rows):
    probabilities, gold = sample(seed, rows, kind)
    order = np.random.default_rng(seed).permutation(rows)
    shuffled = summarise(probabilities[order], gold[order], kind=kind)
    assert shuffled == summarise(probabilities, gold, kind=kind)


@KINDS
@given(seeds, counts)
def test_reversing_the_labels_changes_no_figure(kind, seed, rows):
    probabilities, gold = sample(3 * seed + 1, rows, kind)
    mirrored = summarise(probabilities[:, ::-1], probabilities.shape[1] - 1 - gold, kind=kind)
    found = summarise(probabilities, gold, kind=kind)
    for name in FIGURES[kind]:
        assert mirrored[name] == pytest.approx(found[name], abs=1e-9)


@KINDS
def test_copies_of_a_row_do_not_narrow_an_interval(kind):
    probabilities, gold = sample(1, 80, kind)
    once, units = summarise(probabilities, gold, kind=kind), np.arange(80).repeat(9)
    copied = summarise(probabilities[units], gold[units], kind=kind, units=units)
    assert (copied["rows"], copied["units"]) == (720, 80)
    for name, interval in once["intervals"].items():
        assert copied["intervals"][name] == pytest.approx(interval)
    assert copied["ece_noise_floor"] == pytest.approx(once["ece_noise_floor"], rel=0.15)


@KINDS
def test_no_rows_give_no_figures(kind):
    block = summarise(np.zeros((0, 2)), np.zeros(0, int), kind=kind)
    assert all(block[name] is None and block["undefined"][name] for name in FIGURES[kind])


def test_one_row_has_no_interval():
    block = noul([0.7], [1])
    assert (block["accuracy"], block["brier"]) == (1, pytest.approx(0.09))
    assert block["intervals"] == {}


def test_ece_of_a_constant_judge():
    assert noul([0.8] * 100, [1] * 80 + [0] * 20)["ece"] == pytest.approx(0, abs=1e-12)
    assert noul([0.9] * 100, [1, 0] * 50)["ece"] == pytest.approx(0.4)


def test_bins_are_closed_on_the_left_and_one_joins_the_last():
    assert noul([0.3, 0.39], [1, 0])["ece"] == pytest.approx(0.155)
    assert noul([0.29, 0.3], [0, 1])["ece"] == pytest.approx(0.495)
    assert noul([0.9, 1.0], [1, 0])["ece"] == pytest.approx(0.45)


def test_kappa_is_null_when_gold_and_answers_are_all_no():
    block = noul([0.1] * 20, [0] * 20)
    assert block["kappa"] is None
    assert block["undefined"]["kappa"] == "gold and answers are all one label"
    assert block["accuracy"] == 1


def test_a_noul_reads_yes_at_its_threshold():
    assert noul([0.5], [1])["accuracy"] == 1
    assert noul([0.2, 0.19], [1, 0], threshold=0.2)["accuracy"] == 1


def test_a_sample_without_a_mistake_does_not_prove_perfection():
    intervals = noul([0.99, 0.01] * 10, [1, 0] * 10)["intervals"]
    assert 0.8 < intervals["accuracy"][0] < 0.92
    assert intervals["auroc"][0] < 0.95


def test_a_judge_that_happened_never_to_say_yes_has_an_open_kappa():
    low, high = noul([0.3] * 30, [1] * 4 + [0] * 26)["intervals"]["kappa"]
    assert low < 0 and high > 0.3


def test_macro_f1_allows_for_its_bias_with_few_rows_a_label():
    draw, held = np.random.default_rng(0), []
    for _ in range(40):
        gold = draw.integers(30, size=120)
        chosen = np.where(draw.random(120) < 0.7, gold, (gold + draw.integers(1, 30, 120)) % 30)
        low, high = summarise(np.eye(30)[chosen], gold, kind="choice")["intervals"]["macro_f1"]
        held.append(low <= 0.7 <= high)
    assert np.mean(held) >= 0.8


@pytest.mark.parametrize(("rows", "trials"), [(200, 150), (1200, 50)])
def test_a_calibrated_judge_stays_within_its_noise_floor_and_intervals_hold(rows, trials):
    draw = np.random.default_rng(0)
    stated = draw.random((trials, rows))
    blocks = [noul(some, draw.random(rows) < some) for some in stated]
    typical = np.mean([block["ece"] for block in blocks]) * np.sqrt(rows / 200)
    assert 0.05 < typical < 0.08
    assert np.mean([block["ece"] <= block["ece_noise_floor"] for block in blocks]) >= 0.9
    for name, truth in {"accuracy": 0.75, "brier": 1 / 6, "auroc": 5 / 6, "kappa": 0.5}.items():
        low, high = np.transpose([block["intervals"][name] for block in blocks])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.89, name


def test_the_interval_of_accuracy_has_the_textbook_width():
    low, high = noul([0.9] * 20_000, [1, 1, 1, 0] * 5000)["intervals"]["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.75 * 0.25 / 20_000), rel=0.1)


def test_rows_with_different_labels_are_measured_against_even_odds():
    probabilities = np.array([[0.5, 0.5, 0, 0], [0.25] * 4])
    block = summarise(probabilities, np.array([1, 3]), kind="score", sizes=np.array([2, 4]))
    assert block["base_rate_brier"] == block["brier"] == pytest.approx((0.25 + 0.375) / 2)
    assert block["rps"] == pytest.approx((0.25 + 0.875 / 3) / 2)
    assert block["undefined"]["kappa"] == "the rows have different labels"


def test_abstaining_reports_coverage_and_the_accuracy_of_the_rest():
    block = noul([0.9, 0.1, 0.6, 0.45], [1, 0, 0, 1], abstain_below=0.7)
    assert (block["coverage"], block["answered_accuracy"], block["accuracy"]) == (0.5, 1, 0.5)
    assert noul([0.6], [1], abstain_below=0.7)["answered_accuracy"] is None


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from(["", "a", "b", "c"])), min_size=1))
def test_units_are_the_chains_of_duplicates_and_groups(rows):
    twins, groups = zip(*rows, strict=True)
    linked = np.array([[t == u or (g == h != "") for u, h in rows] for t, g in rows])
    for _ in range(6):
        linked = linked @ linked
    units = units_of(twins, groups)
    assert (np.equal.outer(units, units) == linked).all()
