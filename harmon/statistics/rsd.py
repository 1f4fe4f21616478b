"""Relative standard deviation: 100 x sample SD / abs(mean), as in the AutoComBat paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.statistics.intervals import generate_bootstrap_weights
from harmon.statistics.missing_values import ROUNDING_TOLERANCE, compute_mean, count_present, divide_or_nan


class _WeightedMoments:
    """Each feature's mean and SD under many weightings of the rows, by matrix products."""

    def __init__(self, X: FloatArray) -> None:
        self._is_present = (~np.isnan(X)).astype(float)
        self._centre = np.nan_to_num(compute_mean(X))
        self._deviations = np.nan_to_num(X - self._centre)
        self._squares = self._deviations**2

    def compute_inverse_cv(self, weights: FloatArray) -> FloatArray:
        """Return mean / SD with shape (weightings, features): infinite for a constant feature, NaN if it is zero."""
        count, total = weights.T @ self._is_present, weights.T @ self._deviations
        shift = divide_or_nan(total, count)
        sd = np.sqrt(divide_or_nan(np.maximum(weights.T @ self._squares - shift * total, 0), count - 1))
        mean = self._centre + shift
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(np.abs(mean) > ROUNDING_TOLERANCE * (sd + np.abs(self._centre)), mean, 0) / sd


def compute_rsd(X: FloatArray) -> FloatArray:
    """Return each feature's RSD, or NaN if it has fewer than two values or a mean of zero."""
    return divide_or_nan(100, np.abs(_WeightedMoments(X).compute_inverse_cv(np.ones((len(X), 1)))[0]))


def compute_rsd_intervals(
    X: FloatArray, sampling_units: IndexArray, seed: int
) -> tuple[dict[str, FloatArray], dict[str, float]]:
    """Return each feature's RSD and the mean RSD, with 95 % intervals from resampling ``sampling_units``.

    The mean's bounds are the means of the features' bounds. Percentiles of the resampled mean would be dominated by the
    feature whose mean is closest to zero in each resample, and with many features they can exclude the estimate.
    """
    values = compute_rsd(X)
    is_defined, bounds = ~np.isnan(values), np.full((2, len(values)), np.nan)
    if len(np.unique(sampling_units)) > 1:
        moments = _WeightedMoments(X[:, is_defined])
        resampled = list(map(moments.compute_inverse_cv, generate_bootstrap_weights(sampling_units, seed)))
        bounds[:, is_defined] = _compute_percentile_bounds(np.concatenate(resampled))
    features = {"rsd": values, "rsd_low": np.minimum(bounds[0], values), "rsd_high": np.maximum(bounds[1], values)}
    return features, {name: float(compute_mean(column)) for name, column in features.items()}


def _compute_percentile_bounds(mean_over_sd: FloatArray) -> FloatArray:
    """Convert percentiles of the signed mean / SD to RSDs. If they enclose zero, the RSD has no upper bound."""
    indices = np.ceil(np.outer([0.025, 0.975], count_present(mean_over_sd))).astype(np.intp) - 1
    percentiles = np.take_along_axis(np.sort(mean_over_sd, axis=0), indices, axis=0)  # NaN sorts last.
    min_magnitude = np.where((percentiles[0] <= 0) & (percentiles[1] >= 0), 0, np.abs(percentiles).min(axis=0))
    with np.errstate(divide="ignore"):
        return 100 / np.array([np.abs(percentiles).max(axis=0), min_magnitude])


def count_improved(tables: Sequence[Mapping[str, Any]], raw: Mapping[str, Any]) -> list[dict[str, float]]:
    """For each method's table of ``rsd``, ``rsd_low`` and ``rsd_high``, count the features that improve on ``raw``.

    All tables list the same features in the same order. A feature is *lower* below the raw RSD, *improved* below the
    raw interval, and *top* if it is improved and its interval also overlaps that of the method with the lowest RSD.
    """
    if not tables:
        return []
    values, lows, highs = (np.array([table[key] for table in tables]) for key in ("rsd", "rsd_low", "rsd_high"))
    best = np.nan_to_num(values, nan=np.inf).argmin(axis=0)
    # The margin prevents an unchanged feature from counting as lower through rounding error.
    lower = values < raw["rsd"] * (1 - 1e-9)
    improved = lower & (values < raw["rsd_low"])
    top = improved & (lows <= highs[best, np.arange(len(best))])
    compared_counts = (~np.isnan(values + raw["rsd"])).sum(axis=1).tolist()
    categories = {"rsd_lower": lower, "rsd_improved": improved, "rsd_top": top}
    return [
        {"rsd_compared": count}
        | {name: int(flags[method].sum()) if count else np.nan for name, flags in categories.items()}
        for method, count in enumerate(compared_counts)
    ]
