import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from typevet.metrics.calibrators import Calibrator
from typevet.metrics.fitting import METHODS, choose_calibrator, cross_fitted, fit_calibrator
from typevet.metrics.scores import row_brier


def noul(logits):
    return np.column_stack([expit(-logits), expit(logits)])


def honest_logits(rows, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(scale=2.5, size=rows)
    return logits, (rng.random(rows) < expit(logits)).astype(int)


def test_platt_is_logistic_regression_on_the_logit():
    logits, gold = honest_logits(1000)
    stated = 3 * logits + 2
    oracle = LogisticRegression(tol=1e-8).fit(stated[:, None], gold)
    ours = fit_calibrator("platt", noul(stated), gold).apply(noul(stated))
    assert ours == pytest.approx(oracle.predict_proba(stated[:, None]), abs=1e-3)


def test_isotonic_is_isotonic_regression_short_of_certainty():
    logits, gold = honest_logits(3000)
    oracle = IsotonicRegression().fit_transform(expit(logits), gold)
    ours = fit_calibrator("isotonic", noul(logits), gold).apply(noul(logits))[:, 1]
    assert ours == pytest.approx(oracle, abs=0.015)
    assert 0 < ours.min() < ours.max() < 1


def test_a_choice_recovers_its_temperature_and_biases():
    rng = np.random.default_rng(1)
    logits, biases = rng.normal(scale=2, size=(6000, 4)), np.array([1.5, 0, -0.5, -1])
    gold = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    sharpened = fit_calibrator("temperature", softmax(3 * logits, axis=1), gold)
    shifted = fit_calibrator("platt", softmax(2 * (logits - biases), axis=1), gold)
    assert sharpened.temperature == pytest.approx(3, rel=0.05)
    assert shifted.slope == pytest.approx(0.5, rel=0.05)
    assert shifted.biases == pytest.approx(biases, abs=0.12)


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_signal_far_out_in_the_tail_is_kept(method):
    logits, gold = honest_logits(600)
    calibrated = cross_fitted(method, noul(logits - 60), gold)
    assert row_brier(calibrated, gold).mean() < row_brier(noul(logits), gold).mean() + 0.01


def test_a_wrong_answer_rounded_to_certainty_does_not_flatten_the_fit():
    logits, gold = honest_logits(400)
    rounded = noul(logits).round(2)
    rounded[0], gold[0] = [1, 0], 1
    assert fit_calibrator("platt", rounded, gold).slope == pytest.approx(1, abs=0.25)


@settings(max_examples=25)
@given(st.sampled_from(METHODS), st.integers(2, 4), st.data())
def test_any_rows_give_distributions_and_plain_numbers(method, labels, data):
    weight = st.sampled_from([0.0, 5e-324, 1e-200, 1e-9, 0.3, 1.0])
    row = st.lists(weight, min_size=labels, max_size=labels).filter(any)
    weights = np.array(data.draw(st.lists(row, min_size=1, max_size=8)))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    gold = np.array([data.draw(st.integers(0, labels - 1)) for _ in weights])
    calibrator = fit_calibrator(method, probabilities, gold)
    assert Calibrator.model_validate_json(calibrator.model_dump_json()) == calibrator
    for calibrated in calibrator.apply(np.eye(labels)), cross_fitted(method, probabilities, gold):
        assert calibrated.min() >= 0
        assert calibrated.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
def test_a_judge_that_is_always_wrong_is_not_turned_round(method):
    logits, gold = honest_logits(300)
    low, high = fit_calibrator(method, noul(-logits), gold).apply(noul(np.array([-3.0, 3.0])))
    assert 0.4 < low[1] <= high[1] < 0.6


def test_copies_of_a_row_cannot_teach_its_fold():
    rng = np.random.default_rng(2)
    units = np.repeat(np.arange(12), 20)
    probabilities, gold = noul(rng.normal(size=12))[units], rng.integers(2, size=12)[units]
    apart = row_brier(cross_fitted("isotonic", probabilities, gold, units), gold).mean()
    leaked = row_brier(cross_fitted("isotonic", probabilities, gold), gold).mean()
    assert leaked < 0.25 < apart


def test_the_simplest_sufficient_method_is_chosen():
    logits, gold = honest_logits(1500)
    bent = np.where(logits > 0, 20 * logits, logits / 20)
    chosen = [
        choose_calibrator(noul(stated), gold, "noul")
        for stated in (logits, 4 * logits, logits + 3, bent)
    ]
    assert [c and c.method for c in chosen] == [None, "temperature", "platt", "isotonic"]
