"""Features common to GLRLM, GLSZM and GLDM, whose matrices are counts by size and grey level."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray, compute_entropy, compute_xlog2x
from harmon.features.kernels.compiler import compile_helper

SIZE_FEATURE_COUNT = 16


@compile_helper
def add_size_features(counts: IntArray, sizes: IntArray, features: FloatArray) -> None:
    """Add to `features`. Row r of `counts` has size `sizes[r]`; rows beyond `len(sizes)` are not read."""
    width = counts.shape[1]
    by_level, by_size = np.zeros((3, width)), np.zeros(len(sizes))
    total = voxel_count = xlog2x_sum = small = large = size_squares = 0.0
    for row in range(len(sizes)):
        square = float(sizes[row]) * sizes[row]
        inverse, row_total = 1 / square, 0
        for level in range(width):
            count = counts[row, level]
            row_total += count
            by_level[0, level] += count
            by_level[1, level] += count * inverse
            by_level[2, level] += count * square
            xlog2x_sum += compute_xlog2x(count)
        by_size[row] = row_total
        total += row_total
        voxel_count += row_total * sizes[row]
        small += row_total * inverse
        large += row_total * square
        size_squares += by_size[row] * row_total
    low = high = small_low = small_high = large_low = large_high = level_sum = level_squares = 0.0
    for level in range(1, width):
        count, square = by_level[0, level], float(level * level)
        inverse = 1 / square
        low, high = low + count * inverse, high + count * square
        small_low, small_high = small_low + by_level[1, level] * inverse, small_high + by_level[1, level] * square
        large_low, large_high = large_low + by_level[2, level] * inverse, large_high + by_level[2, level] * square
        level_sum, level_squares = level_sum + count * level, level_squares + count * count
    mean_level, mean_size = level_sum / total, voxel_count / total
    level_sum_squares = size_sum_squares = 0.0
    for level in range(width):
        level_sum_squares += by_level[0, level] * (level - mean_level) * (level - mean_level)
    for row in range(len(sizes)):
        size_sum_squares += by_size[row] * (sizes[row] - mean_size) * (sizes[row] - mean_size)
    emphases = (small, large, low, high, small_low, small_high, large_low, large_high)
    dispersions = (level_squares, size_squares, size_squares / total, level_sum_squares, size_sum_squares)
    for index, value in enumerate(emphases + dispersions):
        features[index] += value / total
    features[13] += compute_entropy(total, xlog2x_sum)
    features[14] += level_squares / total / total
    features[15] += total / voxel_count


@compile_helper
def build_size_range(max_size: int) -> IntArray:
    sizes = np.empty(max_size, np.int64)
    for index in range(max_size):
        sizes[index] = index + 1
    return sizes
