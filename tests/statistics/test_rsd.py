import numpy as np
import pytest
from scipy import stats

from harmon.statistics.intervals import generate_bootstrap_weights
from harmon.statistics.reproducibility import measure_reproducibility
from harmon.statistics.rsd import compute_rsd, compute_rsd_intervals, count_improved

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def compute_scipy_rsd(X, axis=0):
    return 100 * np.abs(stats.variation(X, axis=axis, ddof=1, nan_policy="omit"))


def test_rsd_matches_scipy():
    X = np.random.default_rng(0).normal([5, -5, 0.1, 1e8], size=(30, 4))
    X[::4, 1] = np.nan
    np.testing.assert_allclose(compute_rsd(X), compute_scipy_rsd(X), rtol=1e-9)


def test_undefined_features_are_excluded_from_the_mean_and_its_interval():
    nan = np.nan
    X = np.array([[0.1, 0, nan, 3, 7, 1], [0.2, 0, nan, nan, 7, 2], [-0.3, 0, nan, nan, 7, 3]])
    features, summary = compute_rsd_intervals(X, np.arange(3), 0)
    np.testing.assert_allclose(features["rsd"], [nan, nan, nan, nan, 0, 50])
    assert np.isnan(features["rsd_low"][:4]).all()
    assert summary == compute_rsd_intervals(X[:, 4:], np.arange(3), 0)[1]
    assert summary["rsd"] == 25


def test_intervals_match_explicit_resampling():
    X = np.random.default_rng(0).normal(6, size=(24, 2))
    X[:3, 0] = np.nan
    units = np.arange(24) // 2
    weights = np.hstack(list(generate_bootstrap_weights(units, 3))).astype(int)
    resamples = np.array([np.repeat(X, counts, axis=0) for counts in weights.T])
    resampled_rsds = 100 * np.nanstd(resamples, axis=1, ddof=1) / np.nanmean(resamples, axis=1)
    features, summary = compute_rsd_intervals(X, units, 3)
    assert len(resampled_rsds) == 1000
    expected = 1 / np.percentile(1 / resampled_rsds, [97.5, 2.5], axis=0, method="inverted_cdf")
    np.testing.assert_allclose([features["rsd_low"], features["rsd_high"]], expected)
    np.testing.assert_allclose([summary["rsd_low"], summary["rsd_high"]], expected.mean(axis=1))
    negated = compute_rsd_intervals(-X, units, 3)[1]
    assert negated == pytest.approx(summary, rel=0.01)


def test_a_mean_that_may_be_zero_leaves_no_upper_bound():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X += [10, 0.05, 1e-6] - X.mean(axis=0)
    features, summary = compute_rsd_intervals(X, np.arange(50), 0)
    assert np.isinf(features["rsd_high"]).tolist() == [False, True, True] and summary["rsd_high"] == np.inf
    # A mean of zero is within Student's interval, whose outer bound gives the minimum RSD.
    assert features["rsd_low"][2] == pytest.approx(100 * np.sqrt(50) / stats.t.ppf(0.975, 49), rel=0.15)
    lows = [compute_rsd_intervals(X, np.arange(50), seed)[1]["rsd_low"] for seed in range(10)]
    assert max(lows) < 1.15 * min(lows)


@pytest.mark.parametrize(("row_count", "mean"), [(3, 10), (10, 10), (10, 0), (60, 0.3)])
def test_every_interval_contains_its_estimate(row_count, mean):
    X = np.random.default_rng(0).normal(mean, size=(row_count, 500))
    X[:, :50] = X[:, :50] > mean + 1
    features, summary = compute_rsd_intervals(X, np.arange(row_count), 0)
    defined = ~np.isnan(features["rsd"])
    assert ((features["rsd_low"] <= features["rsd"]) & (features["rsd"] <= features["rsd_high"]))[defined].all()
    assert summary["rsd_low"] < summary["rsd"] < summary["rsd_high"]


@pytest.mark.parametrize("min_mean", [5, 0.05])
def test_the_interval_of_the_mean_covers_the_truth(min_mean):
    means, rng, covered_count = np.geomspace(min_mean, 20, 30), np.random.default_rng(0), 0
    for seed in range(100):
        X = means + np.sqrt(0.5) * (rng.normal(size=(30, 30)) + rng.normal(size=(30, 1)))
        summary = compute_rsd_intervals(X, np.arange(30), seed)[1]
        covered_count += summary["rsd_low"] <= np.mean(100 / means) <= summary["rsd_high"]
    assert covered_count >= 93


def test_the_interval_approximates_the_scipy_bootstrap():
    values = np.random.default_rng(0).normal(10, size=200)
    expected = stats.bootstrap([values], compute_scipy_rsd, method="percentile", rng=0).confidence_interval
    _, summary = compute_rsd_intervals(values[:, None], np.arange(200), 0)
    assert [summary["rsd_low"], summary["rsd_high"]] == pytest.approx(expected, abs=0.1 * (expected[1] - expected[0]))


def test_copies_of_a_patient_do_not_narrow_the_interval():
    patients = np.repeat(np.arange(20), 9)
    X = np.random.default_rng(0).normal(10, size=(20, 1))[patients]
    sites = np.arange(180) % 3

    def compute_width(subjects=None, **options):
        summary = measure_reproducibility(X, sites, subjects, **options)["summary"]
        return summary["rsd_high"] - summary["rsd_low"]

    assert compute_width(patients) == compute_width(np.arange(180) // 3, patients=patients) > 2.5 * compute_width()
    assert compute_width(patients) != compute_width(patients, seed=1)
    assert np.isnan(compute_width(np.zeros(180, int)))


def test_counts_of_improved_features():
    def build_table(*values):
        return {"rsd": np.array(values), "rsd_low": np.array(values) - 1, "rsd_high": np.array(values) + 1}

    raw = build_table(10, 10, 10, 10, np.nan)
    methods = [build_table(9.5, 7, 3, 12, 1), build_table(10 - 1e-13, 2, 4, np.nan, 1), build_table(*[np.nan] * 5)]
    np.testing.assert_equal(
        count_improved(methods, raw),
        [
            {"rsd_compared": 4, "rsd_lower": 3, "rsd_improved": 2, "rsd_top": 1},
            {"rsd_compared": 3, "rsd_lower": 2, "rsd_improved": 2, "rsd_top": 2},
            {"rsd_compared": 0, "rsd_lower": np.nan, "rsd_improved": np.nan, "rsd_top": np.nan},
        ],
    )
