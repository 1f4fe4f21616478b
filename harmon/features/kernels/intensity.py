"""Grey levels and first-order statistics."""

import math

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray, compute_histogram_entropy
from harmon.features.kernels.compiler import compile_kernel, compile_summing_helper
from harmon.features.kernels.quantiles import interpolate_quantiles


@compile_kernel("f8[::1]")
def find_min_max(values: FloatArray) -> tuple[float, float]:
    """Return NaN twice if any of `values` is not finite."""
    low = high = values[0]
    is_finite = True
    for index in range(len(values)):
        value = values[index]
        low, high = min(low, value), max(high, value)
        is_finite &= math.isfinite(value)
    return (low, high) if is_finite else (math.nan, math.nan)


@compile_kernel("f8[::1], f8[::1]")
def assign_levels(values: FloatArray, edges: FloatArray) -> tuple[IntArray, IntArray]:
    """Return each value's level, which is the number of lower `edges` at or below it, and the level histogram."""
    max_level = len(edges)
    bounds = np.empty(max_level + 1)
    for level in range(max_level):
        bounds[level] = edges[level]
    bounds[max_level] = math.inf
    low = edges[0]
    density = min((max_level - 1) / (edges[max_level - 1] - low), 1e300)
    levels = np.empty(len(values), np.uint16)
    histogram = np.zeros(max_level + 1, np.int64)
    for index in range(len(values)):
        value = values[index]
        level = int(min((value - low) * density, max_level - 1)) + 1
        while value >= bounds[np.uint32(level)]:
            level += 1
        while value < bounds[np.uint32(level - 1)]:
            level -= 1
        levels[index] = level
        histogram[np.uint32(level)] += 1
    return levels, histogram


@compile_summing_helper
def _compute_mean_deviation(values: FloatArray, low: float, high: float, centre: float, absolute: bool) -> float:
    """Return the mean difference from `centre` of the `values` in [`low`, `high`]."""
    total, count = 0.0, 0
    for index in range(len(values)):
        value = values[index]
        is_in_range = (value >= low) & (value <= high)
        total += (abs(value - centre) if absolute else value - centre) if is_in_range else 0.0
        count += is_in_range
    return total / count


@compile_summing_helper
def _compute_moments(values: FloatArray, centre: float) -> tuple[float, float, float, float]:
    """Return the mean absolute, squared, cubed and fourth-power difference from `centre`."""
    first = second = third = fourth = 0.0
    for index in range(len(values)):
        delta = values[index] - centre
        square = delta * delta
        first += abs(delta)
        second += square
        third += square * delta
        fourth += square * square
    return first / len(values), second / len(values), third / len(values), fourth / len(values)


@compile_kernel("f8[::1], f8[::1], i8[::1], i8[::1], f8, f8")
def compute_first_order_features(
    values: FloatArray,
    sorted_candidates: FloatArray,
    ranks: IntArray,
    histogram: IntArray,
    shift: float,
    voxel_volume: float,
) -> tuple[float, ...]:
    """`sorted_candidates` and `ranks` come from `select_quantile_candidates`."""
    count = len(values)
    low, p10, p25, median, p75, p90, high = interpolate_quantiles(sorted_candidates, ranks, count)
    quartile_range = p75 - p25
    mean = median + _compute_mean_deviation(values, low, high, median, np.bool_(False))
    deviation, variance, third, fourth = _compute_moments(values, mean)
    skewness, kurtosis = (
        (third / (variance * math.sqrt(variance)), fourth / variance / variance) if variance else (0.0, 0.0)
    )
    robust_mean = median + _compute_mean_deviation(values, p10, p90, median, np.bool_(False))
    robust_deviation = _compute_mean_deviation(values, p10, p90, robust_mean, np.bool_(True))
    power = variance + (mean + shift) * (mean + shift)
    uniformity = 0.0
    for bin_size in histogram:
        uniformity += (bin_size / count) * (bin_size / count)
    location = (low, p10, median, p90, high, quartile_range, high - low, mean)
    dispersion = (variance, skewness, kurtosis, deviation, robust_deviation)
    energy = (power * count, power * count * voxel_volume, math.sqrt(power))
    return location + dispersion + energy + (compute_histogram_entropy(histogram, float(count)), uniformity)
