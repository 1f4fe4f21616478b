import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harmon.statistics.reproducibility import measure_reproducibility

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulate_incomplete_design(sites, subjects, repeats=1):
    """Features cycle through: continuous, tied, with missing values, tied with missing values. Two rows are dropped."""
    rng = np.random.default_rng(subjects)
    site, subject, _ = np.indices((sites, subjects, repeats)).reshape(3, -1)
    X = rng.normal(0, 2, (len(site), 12)) + site[:, None] * rng.random(12)
    X[:, 1::2] = X[:, 1::2].round()
    X[(rng.random(X.shape) < 0.08) & (np.arange(12) % 4 > 1)] = np.nan
    rows = rng.permutation(len(site))[2:]
    return X[rows], site[rows], subject[rows]


def pivot_by_site(values, sites, subjects):
    return pd.Series(values).groupby([subjects, sites]).mean().unstack().dropna().to_numpy().T


def compute_p_values(X, sites, subjects, test):
    return measure_reproducibility(X, sites, subjects, test=test)["features"]["p"]


@pytest.mark.parametrize(("subjects", "repeats"), [(8, 1), (7, 3), (18, 1), (30, 2), (52, 1), (53, 1)])
def test_wilcoxon_matches_scipy(subjects, repeats):
    X, site, subject = simulate_incomplete_design(2, subjects, repeats)
    expected = [stats.wilcoxon(*pivot_by_site(column, site, subject)).pvalue for column in X.T]
    np.testing.assert_allclose(compute_p_values(X, site, subject, "wilcoxon"), expected, rtol=1e-9)


@pytest.mark.parametrize("pairs", [13, 14])
def test_wilcoxon_with_ties_is_exact_up_to_13_pairs(pairs):
    differences = np.array([1, 1, -1, 2, 2, 3, 0, -3, 4, 5, 5, 6, 7, 2.0])[:pairs]
    signs = 2 * np.indices((2,) * 12).reshape(12, -1).T - 1
    nonzero = differences[:13][differences[:13] != 0]
    ranks = stats.rankdata(np.abs(nonzero))
    exact = np.mean(np.abs(signs @ ranks) >= abs(np.sign(nonzero) @ ranks))
    expected = exact if pairs == 13 else stats.wilcoxon(differences, method="asymptotic").pvalue
    X = np.concatenate([np.zeros(pairs), differences])[:, None]
    assert compute_p_values(X, *np.divmod(np.arange(2 * pairs), pairs), "wilcoxon") == pytest.approx(expected)


@pytest.mark.parametrize(("sites", "repeats"), [(3, 1), (6, 1), (4, 3)])
def test_friedman_matches_scipy(sites, repeats):
    X, site, subject = simulate_incomplete_design(sites, 15, repeats)
    expected = [stats.friedmanchisquare(*pivot_by_site(column, site, subject)).pvalue for column in X.T]
    np.testing.assert_allclose(compute_p_values(X, site, subject, "friedman"), expected, rtol=1e-9)


@pytest.mark.parametrize(("test", "oracle"), [("kruskal", stats.kruskal), ("anova", stats.f_oneway)])
@pytest.mark.parametrize("sites", [3, 5])
def test_unpaired_tests_match_scipy(test, oracle, sites):
    X, site, subject = simulate_incomplete_design(sites, 11)
    X[site == 1, 0] = np.nan
    present = (pd.Series(column, site).dropna() for column in X.T)
    expected = [oracle(*(values for _, values in column.groupby(level=0))).pvalue for column in present]
    np.testing.assert_allclose(compute_p_values(X, site, subject, test), expected, rtol=1e-9)


@pytest.mark.parametrize("test", ["wilcoxon", "friedman", "kruskal", "anova"])
def test_a_p_value_is_independent_of_the_other_features(test):
    X, site, subject = simulate_incomplete_design(2, 20)
    single_feature_p_values = [compute_p_values(column[:, None], site, subject, test)[0] for column in X.T]
    np.testing.assert_allclose(compute_p_values(X, site, subject, test), single_feature_p_values, rtol=1e-12)


def test_anova_of_sites_that_are_each_constant():
    sites = np.repeat([0, 1, 2], 3)
    assert compute_p_values(sites[:, None] * 1.0, sites, None, "anova") == 0
