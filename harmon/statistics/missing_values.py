"""Arithmetic on arrays with missing values. An undefined result is NaN, without a warning."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harmon.core.arrays import BoolArray, FloatArray

ROUNDING_TOLERANCE = 1e-12  # A smaller relative difference is floating-point error.
MAX_MISSING_FRACTION = 0.25  # Above this, a column is dropped instead of imputed.


def is_text(column: NDArray[Any]) -> bool:
    return column.dtype.kind == "U"


def flag_missing(column: NDArray[Any]) -> BoolArray:
    return column == "" if is_text(column) else ~np.isfinite(column)


def replace_infinite(values: ArrayLike) -> FloatArray:
    """Convert ``values`` to floats, with NaN instead of infinity."""
    numbers = np.asarray(values, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> FloatArray:
    """Return NaN where ``denominator`` is not positive."""
    return np.asarray(numerator) / np.where(np.asarray(denominator) > 0, denominator, np.nan)


def count_present(values: FloatArray, axis: int | tuple[int, ...] = 0) -> NDArray[Any]:
    return np.asarray((~np.isnan(values)).sum(axis=axis))


def compute_mean(values: FloatArray, axis: int | tuple[int, ...] = 0) -> FloatArray:
    return divide_or_nan(np.nansum(values, axis=axis), count_present(values, axis))


def has_variation(values: FloatArray, axis: int | tuple[int, ...] = 0) -> BoolArray:
    """Return whether the values along ``axis`` differ by more than rounding error."""
    low = np.fmin.reduce(values, axis=axis, initial=np.nan)
    high = np.fmax.reduce(values, axis=axis, initial=np.nan)
    return high - low > ROUNDING_TOLERANCE * np.maximum(np.abs(low), np.abs(high))
