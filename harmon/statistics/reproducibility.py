"""Reproducibility of a feature table across sites."""

from typing import Any

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.errors import InputError, suggest_name
from harmon.statistics.icc import compute_icc, summarize_icc, tabulate_icc
from harmon.statistics.missing_values import compute_mean, count_present, replace_infinite
from harmon.statistics.paired import pair_rows
from harmon.statistics.rsd import compute_rsd, compute_rsd_intervals
from harmon.statistics.site_differences import measure_site_differences

MEASURES = ("rsd", "diff_feature_ratio", "icc_median", "robust_features")


def measure_reproducibility(
    X: FloatArray,
    sites: IndexArray,
    subjects: IndexArray | None = None,
    *,
    test: str | None = None,
    correction: str = "bonferroni",
    seed: int = 0,
    patients: IndexArray | None = None,
) -> dict[str, dict[str, Any]]:
    """Compute all measures: ``features`` maps names to one value per feature, and ``summary`` to scalars.

    ``X`` has shape (rows, features); NaN and infinity are missing values. ``subjects`` pairs rows across sites. The
    bootstrap resamples ``patients``, else ``subjects``, else rows. The keys are fixed, and undefined values are NaN.
    """
    X = _validate_features(X, sites=sites, subjects=subjects, patients=patients)
    sampling_units = next(codes for codes in (patients, subjects, np.arange(len(X))) if codes is not None)
    p_features, p_summary = measure_site_differences(X, sites, subjects, test, correction)
    rsd_features, rsd_summary = compute_rsd_intervals(X, sampling_units, seed)
    measurements = _pair_subjects(X, sites, subjects)
    icc_features = tabulate_icc(measurements)
    rsd_count = int(count_present(rsd_features["rsd"]))
    counts = {"features": X.shape[1], "rsd_features": rsd_count, "paired_subjects": measurements.shape[1]}
    return {
        "features": rsd_features | p_features | icc_features,
        "summary": rsd_summary | p_summary | summarize_icc(icc_features["icc"]) | counts,
    }


def measure_one(
    measure: str,
    X: FloatArray,
    sites: IndexArray,
    subjects: IndexArray | None = None,
    *,
    test: str | None = None,
    correction: str = "bonferroni",
) -> float:
    """Compute only ``measure``, one of ``MEASURES``, as in the summary of ``measure_reproducibility``."""
    if measure not in MEASURES:
        raise InputError(f"measure: {measure!r} is not known. {suggest_name(measure, MEASURES)}")
    X = _validate_features(X, sites=sites, subjects=subjects)
    if measure == "rsd":
        return float(compute_mean(compute_rsd(X)))
    if measure == "diff_feature_ratio":
        return measure_site_differences(X, sites, subjects, test, correction)[1][measure]
    return float(summarize_icc(compute_icc(_pair_subjects(X, sites, subjects)))[measure])


def _pair_subjects(X: FloatArray, sites: IndexArray, subjects: IndexArray | None) -> FloatArray:
    return np.empty((0, 0, X.shape[1])) if subjects is None else pair_rows(X, sites, subjects)


def _validate_features(X: FloatArray, **codes: IndexArray | None) -> FloatArray:
    X = replace_infinite(X)
    if X.ndim != 2:
        raise InputError(f"X: has shape {X.shape}. Pass shape (rows, features).")
    for name, values in codes.items():
        if values is not None and np.shape(values) != (len(X),):
            raise InputError(f"{name}: has shape {np.shape(values)}, and X has {len(X)} rows. Pass one code per row.")
    return X
