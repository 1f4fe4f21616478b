"""ROC, calibration and decision curves, from one score and one binary outcome per row."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.errors import InputError
from harmon.statistics.missing_values import divide_or_nan


def roc_points(scores: FloatArray, target: BoolArray) -> dict[str, FloatArray]:
    """Return the curve's vertices, or none for a single class. A score at or above the threshold is positive."""
    scores, target = _validate_scores(scores, target)
    points = roc_curve(target, scores) if len(np.unique(target)) == 2 else np.empty((3, 0))
    return dict(zip(("false_positive_rate", "true_positive_rate", "threshold"), points, strict=True))


def calibration_curve(probabilities: FloatArray, target: BoolArray, *, bins: int = 10) -> dict[str, Any]:
    """Return the mean prediction and the fraction of positives in quantile bins. Tied rows are in one bin."""
    probabilities, target = _validate_scores(probabilities, target, probabilities=True)
    edges = np.quantile(probabilities, np.arange(1, bins) / bins) if len(target) else np.empty(0)
    _, bin_indices, row_counts = np.unique(
        np.searchsorted(edges, probabilities), return_inverse=True, return_counts=True
    )
    return {
        "predicted": np.bincount(bin_indices, probabilities) / row_counts,
        "observed": np.bincount(bin_indices, target) / row_counts,
        "rows": row_counts,
    }


def decision_curve(probabilities: FloatArray, target: BoolArray) -> dict[str, FloatArray]:
    """Return the net benefit (Vickers and Elkin, 2006) of treating at or above each threshold, and of treating all."""
    probabilities, target = _validate_scores(probabilities, target, probabilities=True)
    thresholds = np.arange(1, 100) / 100
    benefits = np.where(target, 1, -(thresholds / (1 - thresholds))[:, None])
    return {
        "threshold": thresholds,
        "net_benefit": divide_or_nan(benefits.sum(axis=1, where=probabilities >= thresholds[:, None]), len(target)),
        "treat_all": divide_or_nan(benefits.sum(axis=1), len(target)),
    }


def _validate_scores(
    scores: FloatArray, target: BoolArray, *, probabilities: bool = False
) -> tuple[FloatArray, BoolArray]:
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 1 or np.shape(target) != scores.shape:
        raise InputError(f"The scores have shape {scores.shape} and the outcomes {np.shape(target)}. Pass one per row.")
    is_valid = (scores >= 0) & (scores <= 1) if probabilities else np.isfinite(scores)
    invalid_rows = np.flatnonzero(~(is_valid & np.isin(target, (0, 1))))
    if len(invalid_rows):
        row, expected = invalid_rows[0], "a probability" if probabilities else "a finite score"
        raise InputError(f"Row {row}: found score {scores[row]} and outcome {target[row]}. Pass {expected} and 0 or 1.")
    return scores, np.asarray(target, dtype=bool)
