import math

import numpy as np
import pytest
from scipy import stats

from typevet.metrics.paired import mean_interval


@pytest.mark.parametrize("rows", [2, 3, 4, 10, 500])
@pytest.mark.parametrize("level", [0.9, 0.95])
def test_a_symmetric_sample_gets_students_interval(rows, level):
    values = np.linspace(-1, 1, rows)
    expected = stats.ttest_1samp(values, 0).confidence_interval(level)
    assert mean_interval(values, level=level)[1:] == pytest.approx(expected, rel=2e-3)


def test_copies_of_a_row_add_no_evidence():
    values = np.random.default_rng(0).normal(size=40)
    copied = mean_interval(np.repeat(values, 5), np.repeat(np.arange(40), 5), unseen=1)
    assert copied == pytest.approx(mean_interval(values, unseen=1))


def test_swapping_the_sides_mirrors_the_interval():
    values = np.random.default_rng(0).exponential(size=30)
    mean, low, high = mean_interval(values)
    assert mean_interval(-values) == pytest.approx((-mean, -high, -low))


def test_one_unit_bounds_nothing():
    assert mean_interval([0.25, 0.75], [7, 7]) == (0.5, -math.inf, math.inf)


def test_three_rows_that_agree_prove_nothing():
    assert mean_interval([0.1] * 3)[1] < 0 < mean_interval([0.1] * 30)[1]


def test_no_change_is_exact_unless_a_row_may_be_unseen():
    assert mean_interval(np.zeros(50)) == (0, 0, 0)
    assert mean_interval(np.zeros(50), unseen=1)[2] == pytest.approx(2.01 / 50, rel=1e-3)


@pytest.mark.parametrize(("rows", "rate"), [(100, 0.05), (500, 0.02), (200, 0.2)])
def test_the_upper_bound_holds_when_few_rows_change_a_lot(rows, rate):
    samples = np.random.default_rng(0).random((1500, rows)) < rate
    missed = [mean_interval(sample, level=0.9, unseen=1)[2] < rate for sample in samples]
    assert np.mean(missed) <= 0.05
