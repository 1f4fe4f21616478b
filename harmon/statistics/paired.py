"""Subjects measured under every condition (a site or a pipeline), with shape (conditions, subjects, features)."""

from typing import NamedTuple

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.statistics.missing_values import (
    ROUNDING_TOLERANCE,
    compute_mean,
    count_present,
    divide_or_nan,
    has_variation,
)


def pair_rows(X: FloatArray, sites: IndexArray, subjects: IndexArray) -> FloatArray:
    """Return shape (sites, subjects, features) for the subjects measured at every site, with repeats averaged."""
    site_codes, site = np.unique(sites, return_inverse=True)
    subject_codes, subject = np.unique(subjects, return_inverse=True)
    cell = subject * len(site_codes) + site
    site_counts = np.bincount(np.unique(cell) // max(len(site_codes), 1), minlength=len(subject_codes))
    complete_rows = np.flatnonzero(site_counts[subject] == len(site_codes))
    order = complete_rows[np.argsort(cell[complete_rows], kind="stable")]
    _, starts = np.unique(cell[order], return_index=True)
    shape = (np.count_nonzero(site_counts == len(site_codes)), len(site_codes), X.shape[1])
    return mask_incomplete_subjects(_average_runs(X[order], starts).reshape(shape).swapaxes(0, 1))


def _average_runs(values: FloatArray, starts: IndexArray) -> FloatArray:
    if len(starts) == len(values):
        return values
    is_present = ~np.isnan(values)
    means = divide_or_nan(
        np.add.reduceat(np.where(is_present, values, 0), starts), np.add.reduceat(is_present, starts, dtype=int)
    )
    # The mean of equal repeats can differ in its last bit, which a rank test would detect as a site effect.
    return np.clip(means, np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts))


def mask_incomplete_subjects(measurements: FloatArray) -> FloatArray:
    """Set a subject's feature to NaN under every condition if it is missing under any."""
    return np.where(np.isnan(measurements).any(axis=0), np.nan, measurements)


def count_subjects(measurements: FloatArray) -> IndexArray:
    return count_present(measurements, (0, 1)) // max(len(measurements), 1)


def subtract_subject_means(measurements: FloatArray) -> FloatArray:
    """The result is exactly zero for a feature on which the conditions agree up to rounding error."""
    deviations = measurements - compute_mean(measurements)
    magnitude = np.fmax.reduce(np.abs(measurements), axis=(0, 1), initial=0)
    return deviations * (np.abs(deviations) > ROUNDING_TOLERANCE * magnitude).any(axis=(0, 1))


class MeanSquares(NamedTuple):
    """The two-way analysis of variance of each feature. NaN below two subjects or conditions; 0 if constant."""

    subjects: FloatArray
    conditions: FloatArray
    error: FloatArray
    subject_count: IndexArray


def compute_mean_squares(measurements: FloatArray) -> MeanSquares:
    """``measurements`` must contain complete subjects only."""
    k, n = len(measurements), count_subjects(measurements)
    deviations = subtract_subject_means(measurements)
    condition_effects = compute_mean(deviations, 1)
    subject_means = compute_mean(measurements)
    subject_effects = (subject_means - compute_mean(subject_means)) * has_variation(measurements, (0, 1))
    one_or_nan = np.where((n > 1) & (k > 1), 1, np.nan)
    return MeanSquares(
        subjects=one_or_nan * divide_or_nan(k * np.nansum(subject_effects**2, axis=0), n - 1),
        conditions=one_or_nan * divide_or_nan(n * np.nansum(condition_effects**2, axis=0), k - 1),
        error=one_or_nan
        * divide_or_nan(np.nansum((deviations - condition_effects[:, None]) ** 2, axis=(0, 1)), (n - 1) * (k - 1)),
        subject_count=n,
    )
