import numpy as np
from scipy import stats

from harmon.report.context import ReportContext
from harmon.report.feature_values import compute_feature_values, find_site_dependent_columns, get_measured_rows
from harmon.statistics.rsd import compute_rsd


def test_feature_values_are_those_of_the_measured_rows(binary_results):
    context = ReportContext(binary_results)
    before, after, _ = compute_feature_values(context, context.best_harmonized_pipeline)
    np.testing.assert_array_equal(before, context.design.get_features("ready").features[get_measured_rows(context)])
    np.testing.assert_allclose(
        compute_rsd(after), binary_results.reproducibility[context.best_harmonized_pipeline]["features"]["rsd"]
    )


def test_site_dependent_columns_exclude_near_duplicates():
    sites = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 5)) + np.outer(sites, [0, 1, 3, 0.3, 0])
    X[:, 4] = -np.exp(X[:, 2] + 0.3 * X[:, 0] - 0.3 * sites)
    order = np.argsort(stats.kruskal(*(X[sites == site] for site in range(3))).pvalue).tolist()
    assert order[:3] == [2, 4, 1] and find_site_dependent_columns(X, sites.astype(str)) == [2, 1]
    assert find_site_dependent_columns(X[:, :1], sites.astype(str)) == [0]
