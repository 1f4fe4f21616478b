"""Exact quantiles from sorting only the values near them."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray
from harmon.features.kernels.compiler import compile_helper, compile_kernel

_PROBABILITIES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
_MAX_BUCKETS = 4096


@compile_kernel("f8[::1], f8, f8")
def select_quantile_candidates(values: FloatArray, low: float, high: float) -> tuple[FloatArray, IntArray]:
    """Return the `values` in buckets that contain a quantile, and the rank among them of each quantile's floor."""
    count = len(values)
    last_bucket = min(count // 4 + 1, _MAX_BUCKETS - 1)
    density = min(last_bucket / (high - low), 1e300)
    buckets, sizes = np.empty(count, np.uint16), np.zeros(last_bucket + 1, np.uint32)
    for index in range(count):
        position = (values[index] - low) * density
        buckets[index] = np.int32(position if position < last_bucket else last_bucket)
    for index in range(count):
        sizes[buckets[index]] += 1
    is_selected, ranks = np.zeros(last_bucket + 1, np.uint8), np.empty(len(_PROBABILITIES), np.int64)
    bucket, cumulative_count, skipped_count = 0, np.int64(sizes[0]), 0
    for quantile in range(len(_PROBABILITIES)):
        rank = int((count - 1) * _PROBABILITIES[quantile])
        for upper in range(2):
            while cumulative_count <= min(rank + upper, count - 1):
                skipped_count += 0 if is_selected[bucket] else sizes[bucket]
                bucket += 1
                cumulative_count += sizes[bucket]
            is_selected[bucket] = 1
        ranks[quantile] = rank - skipped_count
    candidates, candidate_count = np.empty(count - skipped_count), 0
    for index in range(count):
        if is_selected[buckets[index]]:
            candidates[candidate_count] = values[index]
            candidate_count += 1
    return candidates, ranks


@compile_helper
def interpolate_quantiles(sorted_candidates: FloatArray, ranks: IntArray, count: int) -> FloatArray:
    """Return the quantiles at `_PROBABILITIES` of `count` values, interpolated as in NumPy."""
    result = np.empty(len(_PROBABILITIES))
    for quantile in range(len(_PROBABILITIES)):
        below = sorted_candidates[ranks[quantile]]
        above = sorted_candidates[min(ranks[quantile] + 1, len(sorted_candidates) - 1)]
        fraction = (count - 1) * _PROBABILITIES[quantile] % 1
        span = above - below
        result[quantile] = below + span * fraction if fraction < 0.5 else above - span * (1 - fraction)
    return result
