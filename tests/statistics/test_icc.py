import numpy as np
import pandas as pd
import pingouin
import pytest

from harmon.statistics.icc import summarize_icc, tabulate_icc
from harmon.statistics.paired import pair_rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(("site_count", "repeats"), [(2, 1), (5, 1), (3, 2)])
def test_icc_and_its_interval_match_pingouin(site_count, repeats, monkeypatch):
    monkeypatch.delitem(pingouin.options, "round.column.CI95")
    rng = np.random.default_rng(site_count)
    site, subject, _ = np.indices((site_count, 14, repeats)).reshape(3, -1)[:, 2:]
    X = rng.normal(size=(14, 6))[subject] * np.arange(6) + rng.normal(0.5 * site, size=(6, len(site))).T
    X[:, 1::2] = X[:, 1::2].round()
    X[rng.random(X.shape) < 0.05] = np.nan
    actual = tabulate_icc(pair_rows(X, site, subject))
    for feature, column in enumerate(X.T):
        table = pd.DataFrame({"site": site, "subject": subject, "value": column})
        expected = pingouin.intraclass_corr(table, "subject", "site", "value", nan_policy="omit").iloc[1]
        assert [actual[key][feature] for key in ("icc", "icc_low", "icc_high")] == pytest.approx(
            [expected["ICC"], *expected["CI95"]], rel=1e-7
        )
        assert actual["icc_subjects"][feature] == expected["df1"] + 1


def test_shrout_and_fleiss_example():
    ratings = np.array([[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7.0]])
    for offset in (0, 1e9):
        actual = tabulate_icc(ratings[:, :, None] + offset)
        assert [round(actual[key][0], 2) for key in ("icc", "icc_low", "icc_high")] == [0.29, 0.02, 0.76]
        assert actual["icc_band"] == "poor"


def test_each_band_includes_its_lower_bound():
    summary = summarize_icc(np.array([-0.2, 0.499, 0.5, 0.75, 0.8, 0.899, 0.9, np.nan]))
    assert summary == {
        "icc_median": 0.75,
        "robust_features": 1,
        "icc_poor": 2,
        "icc_moderate": 1,
        "icc_good": 3,
        "icc_excellent": 1,
    }


def test_an_interval_contains_its_estimate_or_is_undefined():
    actual = tabulate_icc(np.random.default_rng(0).integers(0, 4, (2, 3, 500)).astype(float))
    assert not ((actual["icc_low"] > actual["icc"] + 1e-9) | (actual["icc_high"] < actual["icc"] - 1e-9)).any()
    assert np.isfinite(actual["icc_low"][actual["icc"] > 0]).all()
