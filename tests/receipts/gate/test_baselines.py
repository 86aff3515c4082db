"""The committed baselines, which CI holds the demo against."""

from pathlib import Path

import pytest

from typevet import diff_receipts, load_config, load_receipt, staleness

ROOT = Path(__file__).parents[3]
CONFIGS = {
    "refunds": "configs/typevet.toml",
    "teams": "evals/demo/teams.toml",
    "satisfaction": "evals/demo/satisfaction.toml",
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_baseline_is_intact_and_of_todays_demo(name):
    baseline = load_receipt(ROOT / f"receipts/{name}.json")
    diff = diff_receipts(baseline, baseline)
    assert diff, diff.summary
    assert not staleness(baseline, load_config(ROOT / CONFIGS[name]))
