import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest, norm

from typevet.metrics.fitting import fit_calibrator
from typevet.metrics.operating import Labelled, Levels, choose_levels, measure_levels
from typevet.metrics.targets import Targets
from typevet.metrics.thresholds import rate

APART = 2.2


def draw(rows, seed=0, copies=1):
    """Half are yes, and the logits of yes and no are unit normals."""
    rng = np.random.default_rng(seed)
    gold = rng.integers(2, size=rows)
    yes = expit(rng.normal(size=rows) + APART * (gold - 0.5))
    units = np.repeat(np.arange(rows), copies)
    return Labelled(np.column_stack([1 - yes, yes])[units], gold[units], units, "noul")


def true_rate(name, levels):
    cut = logit(levels.abstain_below if name == "max_error" else levels.threshold)
    cut = max(cut, 0) if name == "max_error" else cut
    found, mistaken = norm.sf(cut - APART / 2), norm.sf(cut + APART / 2)
    return found if name == "min_recall" else found / (found + mistaken)


def choose(rows, calibrator=None, **targets):
    return choose_levels(rows, calibrator, Targets(**targets), Levels())


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("name", ["min_precision", "min_recall", "max_error"])
def test_a_chosen_level_seldom_misses_and_is_not_timid(name, copies):
    wanted = {name: 0.1 if name == "max_error" else 0.9}
    chosen = [choose(draw(500, seed, copies), **wanted) for seed in range(150)]
    rates = np.array([true_rate(name, levels) for levels in chosen if not levels.unreachable])
    assert len(rates) > 100
    assert (rates < 0.9).sum() <= 13  # a true 5% exceeds this one time in fifty
    assert np.median(rates) < 0.96


def test_bounds_are_clopper_pearson_and_copies_add_nothing():
    happened = np.arange(40) < 37
    exact = binomtest(37, 40).proportion_ci(0.9)
    for units in np.arange(40), np.repeat(np.arange(40), 3):
        found = rate(happened[units], units)
        assert (found.value, found.low, found.high) == pytest.approx((0.925, *exact))


def test_an_unreachable_target_names_one_that_is_reached():
    rows = draw(200)
    for name, wanted in {"min_precision": 0.999, "min_recall": 0.999, "max_error": 0.001}.items():
        nearest = choose(rows, **{name: wanted}).unreachable[name]
        assert not choose(rows, **{name: nearest}).unreachable


def test_twenty_perfect_rows_do_not_prove_ninety_percent():
    gold = np.arange(40) % 2
    rows = Labelled(np.eye(2)[gold], gold, np.arange(40), "noul")
    assert choose(rows, min_precision=0.9).unreachable == {"min_precision": 0.86}
    assert choose(rows, min_precision=0.86).threshold == 0.5


def test_a_flat_stretch_of_the_calibrator_is_kept_or_left_whole():
    for seed in range(20):
        rows = draw(400, seed)
        raw = choose(rows, min_precision=0.85)
        calibrator = fit_calibrator("isotonic", rows.probabilities, rows.gold)
        kept = (
            rows.calibrated(calibrator)[:, 1]
            >= choose(rows, calibrator, min_precision=0.85).threshold
        )
        assert rows.probabilities[kept, 1].min() >= raw.threshold


def test_cost_uses_theory_when_calibrated_and_the_rows_when_not():
    rows = draw(3000)
    calibrator = fit_calibrator("platt", rows.probabilities, rows.gold)
    assert choose(rows, calibrator, miss_cost=9).threshold == 0.1
    levels = choose(rows, miss_cost=9)
    assert logit(levels.threshold) == pytest.approx(-np.log(9) / APART, abs=0.3)
    cost = measure_levels(draw(3000, seed=1), None, Targets(miss_cost=9), levels)["cost"]
    cut = logit(levels.threshold)
    assert cost.low < (norm.sf(cut + APART / 2) + 9 * norm.cdf(cut - APART / 2)) / 2 < cost.high


def test_no_yes_answer_leaves_precision_undefined():
    rates = measure_levels(draw(50), None, Targets(), Levels(threshold=1.0))
    assert (rates["precision"].value, rates["recall"].value) == (None, 0)
