"""Estimation of each site's effect on the location and scale of each feature."""

from typing import NamedTuple

import numpy as np

from harmon.core.arrays import BoolArray, FloatArray, IndexArray
from harmon.harmonizers._kernels import SiteMoments, compute_site_moments
from harmon.harmonizers.combat._covariates import DesignMatrix
from harmon.harmonizers.combat._empirical_bayes import Shrinkage
from harmon.harmonizers.combat._regression import fit_slopes

_ROUNDING_TOLERANCE = 1e-14


class Effects(NamedTuple):
    """The last axis indexes features. Each site has a shift from the target mean and a ratio to the pooled variance."""

    slopes: FloatArray
    target_mean: FloatArray
    pooled_variance: FloatArray
    shifts: FloatArray
    variance_ratios: FloatArray


class EffectEstimator(NamedTuple):
    """Both methods return the effects, and flag the estimable features: those that vary within every site."""

    shrinkage: Shrinkage
    reference_index: int | None

    def estimate(self, X: FloatArray, site_codes: IndexArray, design: DesignMatrix) -> tuple[Effects, BoolArray]:
        slopes = fit_slopes(X, design, site_codes) if design.linear_names else np.zeros((0, X.shape[1]))
        moments, is_varying = compute_residual_moments(X, site_codes, design, slopes)
        reference = self.reference_index
        counts, means, sums_of_squares = moments if reference is None else (moment[[reference]] for moment in moments)
        total_count = np.maximum(counts.sum(axis=0), 1)
        mean, variance = (counts / total_count * means).sum(axis=0), sums_of_squares.sum(axis=0) / total_count
        shifts, ratios = estimate_site_effects(moments, mean, variance, is_varying, self.shrinkage)
        if reference is not None:
            shifts[reference], ratios[reference] = 0, 1
        return Effects(slopes, mean, variance, shifts, ratios), is_varying

    def bootstrap(
        self, X: FloatArray, site_codes: IndexArray, design: DesignMatrix, resample_count: int, seed: int
    ) -> tuple[Effects, BoolArray]:
        """Average the effects over ``X`` and its resamples within sites (B-ComBat; Da-Ano et al., 2020)."""
        rng = np.random.default_rng(seed)
        totals, is_estimable = self.estimate(X, site_codes, design)
        rows_by_site = [np.flatnonzero(site_codes == site) for site in range(site_codes.max() + 1)]
        estimate_counts = np.ones(X.shape[1])
        for _ in range(resample_count):
            rows = np.concatenate([_resample_rows(site_rows, rng) for site_rows in rows_by_site])
            effects, is_varying = self.estimate(X[rows], site_codes[rows], design.take(rows))
            is_included = is_varying & is_estimable
            estimate_counts += is_included
            for total, estimate in zip(totals, effects, strict=True):
                total += estimate * is_included
        return Effects(*(total / estimate_counts for total in totals)), is_estimable


def compute_residual_moments(
    X: FloatArray, site_codes: IndexArray, design: DesignMatrix, slopes: FloatArray
) -> tuple[SiteMoments, BoolArray]:
    """Return the moments net of covariate effects, and flag the features that vary beyond rounding in every site."""
    moments = compute_site_moments(X, site_codes)
    rounding_error = moments.counts * (_ROUNDING_TOLERANCE * moments.means) ** 2
    is_varying = moments.sums_of_squares > rounding_error
    if design.linear_names:
        rounding_error += _ROUNDING_TOLERANCE * moments.sums_of_squares
        moments = compute_site_moments(X - design.values @ slopes, site_codes)
        is_varying &= moments.sums_of_squares > rounding_error
    return moments, np.logical_and.reduce(is_varying)


def estimate_site_effects(
    moments: SiteMoments, target_mean: FloatArray, variance: FloatArray, features: BoolArray, shrinkage: Shrinkage
) -> tuple[FloatArray, FloatArray]:
    """Return shifts and variance ratios. Features not in ``features`` get 0 and 1, and are excluded from the priors."""
    shifts, ratios = np.zeros(moments.means.shape), np.ones(moments.means.shape)
    sd = np.sqrt(variance[features])
    centred_moments = moments._replace(means=moments.means - target_mean)
    counts, offsets, sums_of_squares = (moment.compress(features, axis=1) for moment in centred_moments)
    standardized_shifts, ratios[:, features] = shrinkage.apply(counts, offsets / sd, sums_of_squares / sd**2)
    shifts[:, features] = standardized_shifts * sd
    return shifts, ratios


def _resample_rows(rows: IndexArray, rng: np.random.Generator) -> IndexArray:
    """Redraw a resample that repeats a single row, because it has no variance."""
    while np.ptp(resample := rng.choice(rows, len(rows))) == 0:
        pass
    return resample
