"""Normalizations by the white-matter mean of three intensity classes: fuzzy c-means and a Gaussian mixture."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError
from harmon.imaging.normalization.mapping import make_affine_statistics
from harmon.imaging.normalization.sample import IntensitySample

_WHITE_MATTER_RANK = {"t1": 2, "flair": 1, "t2": 0, "pd": 0}
_MAX_ITERATIONS = 500


def _initialize_centres(sample: IntensitySample) -> FloatArray:
    centres = sample.compute_quantiles([1 / 6, 1 / 2, 5 / 6])
    if not np.diff(centres).all():
        raise InputError("has too few grey levels to separate three tissues. Check the scan and its brain mask.")
    return centres


def _compute_class_means(values: FloatArray, weights: FloatArray) -> FloatArray:
    return weights @ values / weights.sum(axis=1)


def _compute_memberships(values: FloatArray, centres: FloatArray) -> FloatArray:
    """Compute in the precision of `values`, since single precision is much faster over a whole brain."""
    distances = values - centres[:, None].astype(values.dtype)
    distances /= np.ptp(centres).item()
    inverse_squares = np.reciprocal(np.square(distances, out=distances) + 1e-30, out=distances)
    return np.divide(inverse_squares, inverse_squares.sum(axis=0), out=inverse_squares)


def _fit_fuzzy_centres(sample: IntensitySample) -> FloatArray:
    (values, fractions), centres = sample.bins, _initialize_centres(sample)
    for _ in range(_MAX_ITERATIONS):
        weights = _compute_memberships(values, centres) ** 2 * fractions
        previous_centres, centres = centres, _compute_class_means(values, weights)
        if np.abs(centres - previous_centres).max() < 1e-6 * np.ptp(centres):
            break
    return np.sort(centres)


def summarize_fcm(sample: IntensitySample) -> FloatArray:
    """Use the white-matter membership of the case's T1, if it has one."""
    if sample.pair_with_t1:
        values, t1_values, t1 = sample.pair_with_t1()
        weights = _compute_memberships(t1_values, _fit_fuzzy_centres(t1))[_WHITE_MATTER_RANK["t1"]]
    else:
        values, fractions = sample.bins
        memberships = _compute_memberships(values, _fit_fuzzy_centres(sample))
        weights = memberships[_WHITE_MATTER_RANK[str(sample.contrast)]] * fractions
    return make_affine_statistics(0, float(np.average(values, weights=weights)), "the white-matter mean")


def _fit_k_means(sample: IntensitySample) -> FloatArray:
    (values, fractions), centres = sample.bins, _initialize_centres(sample)
    for _ in range(_MAX_ITERATIONS):
        classes = (np.abs(values - centres[:, None]).argmin(axis=0) == np.arange(3)[:, None]).astype(float)
        previous_centres, centres = centres, _compute_class_means(values, classes * fractions)
        if np.array_equal(centres, previous_centres):
            break
    return classes


def summarize_gmm(sample: IntensitySample) -> FloatArray:
    """Run expectation-maximization from k-means, until the mean log-likelihood increases by less than 0.001."""
    (values, fractions), responsibilities, likelihood = sample.bins, _fit_k_means(sample), -np.inf
    min_variance = 1e-9 * np.ptp(values) ** 2
    for _ in range(_MAX_ITERATIONS):
        weights = responsibilities * fractions
        sizes = weights.sum(axis=1, keepdims=True)
        squares = (values - _compute_class_means(values, weights)[:, None]) ** 2
        variances = (weights * squares).sum(axis=1, keepdims=True) / sizes + min_variance
        joint = np.log(sizes) - (np.log(variances) + squares / variances) / 2
        evidence = np.logaddexp.reduce(joint)
        responsibilities, previous_likelihood, likelihood = np.exp(joint - evidence), likelihood, evidence @ fractions
        if likelihood - previous_likelihood < 1e-3:
            break
    means = np.sort(_compute_class_means(values, responsibilities * fractions))
    return make_affine_statistics(0, means[_WHITE_MATTER_RANK[str(sample.contrast)]], "the white-matter mean")
