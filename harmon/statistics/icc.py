"""ICC(2,1): two-way random effects, absolute agreement, single measurement (Shrout and Fleiss, 1979)."""

from typing import Any

import numpy as np
from scipy.special import fdtri

from harmon.core.arrays import FloatArray
from harmon.statistics.missing_values import ROUNDING_TOLERANCE, divide_or_nan
from harmon.statistics.paired import MeanSquares, compute_mean_squares

BANDS = ("poor", "moderate", "good", "excellent")
_BAND_LOWER_BOUNDS = (0.5, 0.75, 0.9)


def compute_icc(measurements: FloatArray) -> FloatArray:
    """``measurements`` has shape (conditions, complete subjects, features). A constant feature gets NaN."""
    return _compute_agreement(compute_mean_squares(measurements), len(measurements))


def tabulate_icc(measurements: FloatArray) -> dict[str, Any]:
    """Return each feature's ICC, 95 % interval, band ("" if undefined) and subject count."""
    squares, k = compute_mean_squares(measurements), len(measurements)
    values = _compute_agreement(squares, k)
    low, high = _compute_interval(values, squares, k)
    bands = _assign_bands(values)
    return {"icc": values, "icc_low": low, "icc_high": high, "icc_band": bands, "icc_subjects": squares.subject_count}


def summarize_icc(values: FloatArray) -> dict[str, float]:
    """Return the median and the count in each band, excluding NaN."""
    defined = values[~np.isnan(values)]
    bands = _assign_bands(defined)
    counts = {f"icc_{band}": int(np.sum(bands == band)) if len(defined) else np.nan for band in BANDS}
    median = float(np.median(defined)) if len(defined) else np.nan
    return {"icc_median": median, "robust_features": counts["icc_excellent"], **counts}


def _assign_bands(values: FloatArray) -> Any:
    return np.where(np.isnan(values), "", np.array(BANDS)[np.digitize(values, _BAND_LOWER_BOUNDS)])


def _compute_agreement(squares: MeanSquares, k: int, f_quantile: FloatArray | float = 1) -> FloatArray:
    """Return the ICC for ``k`` conditions or, given ``f_quantile``, a bound of its interval."""
    subjects, conditions, error, n = squares
    denominator = n * subjects + f_quantile * (k * conditions + (k * n - k - n) * error)
    return divide_or_nan(n * (subjects - f_quantile * error), denominator)


def _compute_interval(values: FloatArray, squares: MeanSquares, k: int) -> tuple[FloatArray, FloatArray]:
    """McGraw and Wong (1996), with Satterthwaite's degrees of freedom."""
    _, conditions, error, n = squares
    condition_term = k * values * conditions
    error_term = (n * (1 + (k - 1) * values) - k * values) * error
    denominator = (n - 1) * condition_term**2 + error_term**2
    dof = divide_or_nan((k - 1) * (n - 1) * (condition_term + error_term) ** 2, denominator)
    with np.errstate(invalid="ignore", over="ignore"):  # The quantiles overflow as the degrees of freedom near zero.
        low, high = (_compute_agreement(squares, k, fdtri(n - 1, dof, quantile)) for quantile in (0.975, 0.025))
    # For a negative ICC the approximation can fail, and give bounds that exclude the estimate.
    is_valid = (low <= values) & (values <= high)
    fallback = np.where(values > 1 - ROUNDING_TOLERANCE, values, np.nan)
    return np.where(is_valid, low, fallback), np.where(is_valid, high, fallback)
