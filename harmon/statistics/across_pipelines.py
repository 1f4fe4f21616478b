"""The effect of the pipeline on each feature, as in the sarcoma paper."""

from itertools import combinations
from typing import Any

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.errors import InputError
from harmon.statistics.corrections import ALPHA
from harmon.statistics.icc import summarize_icc, tabulate_icc
from harmon.statistics.missing_values import compute_mean, count_present, divide_or_nan, has_variation, replace_infinite
from harmon.statistics.paired import MeanSquares, compute_mean_squares, mask_incomplete_subjects, subtract_subject_means
from harmon.statistics.site_tests import run_f_test


def validate_pipeline_values(values: FloatArray) -> FloatArray:
    values = replace_infinite(values)
    if values.ndim != 3 or not len(values):
        raise InputError(f"The features have shape {values.shape}. Pass shape (pipelines, patients, features).")
    return values


def compare_features(values: FloatArray, *, rescale: bool = True) -> dict[str, dict[str, Any]]:
    """Compute each feature's repeated-measures ANOVA and ICC, and count the differing features per pipeline pair.

    ``values`` has shape (pipelines, patients, features). A missing value excludes the patient from that feature.
    ``rescale`` first maps each feature to 0-1 within each pipeline, so that a change of unit has no effect.
    """
    values = mask_incomplete_subjects(validate_pipeline_values(values))
    if rescale:
        values = _scale_min_max(values)
    squares, pipeline_count = compute_mean_squares(values), len(values)
    features = {
        "f": divide_or_nan(squares.conditions, squares.error),
        "p": _run_paired_anova(squares, pipeline_count),
        "p_greenhouse_geisser": _run_paired_anova(squares, pipeline_count, _estimate_sphericity(values)),
        **tabulate_icc(values),
    }
    tested_count = int(count_present(features["p"]))
    summary = {
        "features": values.shape[2],
        "tested_features": tested_count,
        "differing_features": _count_significant(features["p"]),
        "differing_features_greenhouse_geisser": _count_significant(features["p_greenhouse_geisser"]),
        **summarize_icc(features["icc"]),
    }
    return {"features": features, "pairs": _run_post_hoc_tests(values, squares), "summary": summary}


def _scale_min_max(values: FloatArray) -> FloatArray:
    shifted = values - np.fmin.reduce(values, axis=1, initial=np.nan, keepdims=True)
    span = np.fmax.reduce(shifted, axis=1, initial=np.nan)
    return shifted / np.where(has_variation(values, 1), span, np.inf)[:, None]


def _run_paired_anova(squares: MeanSquares, pipeline_count: int, sphericity: FloatArray | float = 1) -> FloatArray:
    dof = np.asarray((pipeline_count - 1) * sphericity, dtype=float)
    return run_f_test(squares.conditions, squares.error, dof, dof * (squares.subject_count - 1))


def _estimate_sphericity(values: FloatArray) -> FloatArray:
    """Return the Greenhouse-Geisser epsilon, which is often low because pipelines with common steps are correlated."""
    deviations = subtract_subject_means(values)
    residuals = np.nan_to_num(deviations - compute_mean(deviations, 1)[:, None]).transpose(2, 0, 1)
    products = residuals @ residuals.transpose(0, 2, 1)
    return divide_or_nan(np.trace(products, axis1=1, axis2=2) ** 2, (len(values) - 1) * (products**2).sum(axis=(1, 2)))


def _run_post_hoc_tests(values: FloatArray, squares: MeanSquares) -> dict[str, FloatArray | IndexArray]:
    """Run paired t tests, and the paper's contrasts against the pooled error, both Bonferroni-corrected over pairs."""
    pairs = np.array(list(combinations(range(len(values)), 2)), dtype=np.intp).reshape(-1, 2)
    dof = (len(values) - 1) * (squares.subject_count - 1)
    counts = np.empty((2, len(pairs)))
    for index, pair in enumerate(pairs):
        pair_squares = compute_mean_squares(values[pair])
        pooled_p_values = run_f_test(pair_squares.conditions, squares.error, np.ones(1), dof)
        counts[0, index] = _count_significant(_run_paired_anova(pair_squares, 2) * len(pairs))
        counts[1, index] = _count_significant(pooled_p_values * len(pairs))
    return {"first": pairs[:, 0], "second": pairs[:, 1], "differing": counts[0], "differing_pooled": counts[1]}


def _count_significant(p_values: FloatArray) -> float:
    return int(np.sum(p_values < ALPHA)) if count_present(p_values) else np.nan
