"""Two-sided tests for a difference between sites, one p-value per feature.

A feature with too few values gets NaN. One that has values but no differences to rank gets 1: it does not differ.
With missing values, SciPy's functions process one feature at a time. Its Wilcoxon test also picks one method per
array, so that a tie in one feature would change the p-values of the others.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc, ndtr
from scipy.stats import rankdata

from harmon.core.arrays import FloatArray, IndexArray
from harmon.statistics.missing_values import compute_mean, count_present, divide_or_nan, has_variation
from harmon.statistics.paired import count_subjects

# Up to these numbers of pairs the Wilcoxon test is exact, as in SciPy.
_MAX_EXACT_PAIRS = 50
_MAX_EXACT_TIED_PAIRS = 13


def run_wilcoxon(measurements: FloatArray) -> FloatArray:
    """``measurements`` has shape (2 sites, complete subjects, features). Zero differences are dropped."""
    differences = np.where(has_variation(measurements), measurements[1] - measurements[0], np.nan)
    ranks = np.nan_to_num(_compute_ranks(np.abs(differences)))
    signed_sum = np.abs(np.nansum(ranks * np.sign(differences), axis=0))
    squares = (ranks**2).sum(axis=0)
    p_values = 2 * ndtr(-divide_or_nan(signed_sum, np.sqrt(squares)))
    n = count_subjects(measurements)
    has_no_ties = squares == n * (n + 1) * (2 * n + 1) // 6
    for feature in np.flatnonzero(n <= np.where(has_no_ties, _MAX_EXACT_PAIRS, _MAX_EXACT_TIED_PAIRS)):
        doubled_ranks = np.sort(2 * ranks[ranks[:, feature] > 0, feature]).astype(int)
        smaller_sum = int(doubled_ranks.sum() // 2 - signed_sum[feature])
        p_values[feature] = min(1, 2 * _compute_rank_sum_cdf(tuple(doubled_ranks.tolist()))[smaller_sum])
    return np.where(n > 1, np.where(squares > 0, p_values, 1), np.nan)


@lru_cache(maxsize=1024)
def _compute_rank_sum_cdf(ranks: tuple[int, ...]) -> FloatArray:
    """Return the probability that a random subset of the ranks sums to at most 0, 1, 2..."""
    probabilities = np.zeros(sum(ranks) + 1)
    probabilities[0] = 0.5 ** len(ranks)
    for rank in ranks:
        probabilities[rank:] = probabilities[rank:] + probabilities[:-rank]
    return np.cumsum(probabilities)


def run_friedman(measurements: FloatArray) -> FloatArray:
    """``measurements`` has shape (sites, complete subjects, features). Corrects for ties."""
    k = len(measurements)
    ranks = np.where(has_variation(measurements), _compute_ranks(measurements) - (k + 1) / 2, 0)
    squares = (ranks**2).sum(axis=(0, 1))
    p_values = chdtrc(k - 1, divide_or_nan((k - 1) * (ranks.sum(axis=1) ** 2).sum(axis=0), squares))
    return np.where((count_subjects(measurements) > 1) & (k > 1), np.where(squares > 0, p_values, 1), np.nan)


def run_kruskal(X: FloatArray, sites: IndexArray) -> FloatArray:
    """Run the Kruskal-Wallis test on each column of ``X``, corrected for ties."""
    between, within, n, k = _partition_variance(_compute_ranks(X), sites)
    return _resolve_degenerate(chdtrc(k - 1, divide_or_nan((n - 1) * between, between + within)), X, n, k)


def run_anova(X: FloatArray, sites: IndexArray) -> FloatArray:
    between, within, n, k = _partition_variance(X, sites)
    return _resolve_degenerate(
        run_f_test(divide_or_nan(between, k - 1), divide_or_nan(within, n - k), k - 1, n - k), X, n, k
    )


def run_f_test(effect: FloatArray, error: FloatArray, effect_dof: ArrayLike, error_dof: ArrayLike) -> FloatArray:
    """Return the p-value of a ratio of mean squares. If ``error`` is 0, it is 0 with an effect and 1 without."""
    p_values = fdtrc(effect_dof, error_dof, divide_or_nan(effect, error))
    return np.where(error == 0, effect == 0, p_values)


def _compute_ranks(values: FloatArray) -> FloatArray:
    return rankdata(values, axis=0, nan_policy="omit") if values.size else values


def _partition_variance(X: FloatArray, sites: IndexArray) -> tuple[FloatArray, FloatArray, IndexArray, IndexArray]:
    """Return each feature's between-site and within-site sums of squares, value count and non-empty site count."""
    centred = X - compute_mean(X)
    between, within, k = np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.zeros(X.shape[1], dtype=np.intp)
    for site in np.unique(sites):
        values = centred[sites == site]
        count, mean = count_present(values), np.nan_to_num(compute_mean(values))
        between += count * mean**2
        within += np.nansum((values - mean) ** 2, axis=0)
        k += count > 0
    return between, within, count_present(X), k


def _resolve_degenerate(p_values: FloatArray, X: FloatArray, n: IndexArray, k: IndexArray) -> FloatArray:
    return np.where((k > 1) & (n > k), np.where(has_variation(X), p_values, 1), np.nan)
