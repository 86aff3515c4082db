import pytest

from typevet import BrierScorer, ChoiceScorer, InputError


def test_rewards_are_one_minus_brier():
    assert BrierScorer().score({"probability": 0.8}, "1") == pytest.approx(0.96)
    assert BrierScorer().score({"probability": 0.8}, "0") == pytest.approx(0.36)
    answer = {"probabilities": {"b": 0.3, "a": 0.5, "c": 0.2}}
    assert ChoiceScorer("abc").score(answer, "a") == pytest.approx(0.81)


@pytest.mark.parametrize("shares", [{"a": 1.0}, {"a": 0.5, "b": 0.5, "z": 0}, {"a": 7, "b": -6}])
def test_a_distribution_over_other_labels_or_out_of_range_is_refused(shares):
    with pytest.raises(InputError):
        ChoiceScorer("ab").score({"probabilities": shares}, "a")
