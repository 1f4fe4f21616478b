"""A test for cluster structure. k-means cannot provide one, because it partitions any data."""

import numpy as np
from scipy.stats import skew

from harmon.core.arrays import FloatArray
from harmon.harmonizers.autocombat._kmeans import fit_constrained_kmeans

_NULL_SAMPLE_COUNT = 16
_START_COUNT = 3
_ROUNDING_TOLERANCE = 1e-9
_LOG_OFFSETS = (1, 0.3, 0.1, 0.03)


def has_structure(points: FloatArray, k: int, min_size: int, seed: int, margin: float) -> bool:
    """Return whether an axis is discrete, or the distortion of ``k`` clusters is ``margin`` SDs below that of a null.

    The most conservative null is uniform with the same covariance, as in the gap statistic (Tibshirani, Walther and
    Hastie, 2001), but skewed data reject it too. So the points must reject it after their skew is reduced, or else
    also reject a null in which each axis is permuted.
    """
    points = points[:, np.ptp(points, axis=0) > _ROUNDING_TOLERANCE]
    if not points.size:
        return False
    if any(_is_discrete(values, min_size) for values in points.T):
        return True
    rng = np.random.default_rng(seed)

    def is_significant(sample: FloatArray, null_samples: list[FloatArray], k: int) -> bool:
        samples = [sample, *null_samples]
        observed, *null = (fit_constrained_kmeans(data, k, min_size, rng, _START_COUNT).distortion for data in samples)
        return bool(observed < np.mean(null) - margin * np.std(null, ddof=1))

    symmetric = _reduce_skew(points)
    uniform_samples = _sample_uniform_null(symmetric, rng)
    if any(is_significant(symmetric, uniform_samples, cluster_count) for cluster_count in sorted({2, k})):
        return True
    permuted_samples = [rng.permuted(points, axis=0) for _ in range(_NULL_SAMPLE_COUNT)]
    return is_significant(points, _sample_uniform_null(points, rng), k) and is_significant(points, permuted_samples, k)


def _is_discrete(values: FloatArray, min_size: int) -> bool:
    """Return whether two values each occur ``min_size`` times and cover over half the rows, as with a vendor."""
    top_counts = np.sort(np.unique(values, return_counts=True)[1])[-2:]
    return bool(top_counts[0] >= min_size and 2 * top_counts.sum() > len(values))


def _reduce_skew(points: FloatArray) -> FloatArray:
    """Apply to each axis the logarithmic transform, if any, that minimizes its skewness."""
    z_scores = _standardize(points)
    z_scores *= np.where(skew(z_scores) < 0, -1, 1)
    candidates = np.array([z_scores, *(np.log(z_scores - z_scores.min(axis=0) + offset) for offset in _LOG_OFFSETS)])
    best = np.abs(skew(candidates, axis=1)).argmin(axis=0)
    return _standardize(candidates[best, :, np.arange(len(best))].T)


def _standardize(points: FloatArray) -> FloatArray:
    return (points - points.mean(axis=0)) / points.std(axis=0)


def _sample_uniform_null(points: FloatArray, rng: np.random.Generator) -> list[FloatArray]:
    singular_values = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[: len(points) - 1]
    uniform = rng.random((_NULL_SAMPLE_COUNT, len(points), len(singular_values)))
    return list(np.linalg.qr(uniform - uniform.mean(axis=1, keepdims=True))[0] * singular_values)
