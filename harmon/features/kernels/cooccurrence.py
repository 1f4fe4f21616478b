"""GLCM: co-occurrences of grey levels, for each direction."""

import math

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import (
    IntArray,
    compute_entropy,
    compute_histogram_entropy,
    compute_xlog2x,
    find_present_levels,
)
from harmon.features.kernels.compiler import compile_helper, compile_kernel, compile_summing_helper
from harmon.features.kernels.correlation import compute_mcc

_FEATURE_COUNT = 24


@compile_helper
def _count_pairs(
    grid: IntArray, voxel_indices: IntArray, row_offsets: IntArray, offset: int, is_triplet: bool, counts: IntArray
) -> None:
    """Count pairs at `offset`, and with `is_triplet` at the next two offsets in the same pass."""
    first, second, third = counts[0], counts[1], counts[2]
    first_neighbours, second_neighbours, third_neighbours = grid[offset:], grid[offset + 1 :], grid[offset + 2 :]
    for voxel in range(len(voxel_indices)):
        grid_index = voxel_indices[voxel]
        row = row_offsets[grid[grid_index]]
        first[row + first_neighbours[grid_index]] += 1
        if is_triplet:
            second[row + second_neighbours[grid_index]] += 1
            third[row + third_neighbours[grid_index]] += 1


@compile_helper
def _collect_cells(counts: IntArray, row_offsets: IntArray, present_levels: IntArray, cells: IntArray) -> int:
    """Write the nonzero `counts` to `cells` as (low level, high level, pairs), and reset them. Return the length."""
    cell_count = np.uint64(0)
    for rank in range(len(present_levels)):
        high = present_levels[rank]
        row = row_offsets[high]
        for lower in range(rank + 1):
            low = present_levels[lower]
            pairs = counts[row + low] + (counts[row_offsets[low] + high] if lower < rank else np.uint64(0))
            cells[cell_count, 0], cells[cell_count, 1], cells[cell_count, 2] = low, high, pairs
            cell_count += np.uint64(pairs != 0)
    for index in range(len(counts)):
        counts[index] = 0
    return int(cell_count)


@compile_summing_helper
def _compute_central_moments(counts: IntArray, total: float) -> tuple[float, float, float, float]:
    """Return the mean index of `counts`, and the second to fourth central moments."""
    weighted = 0
    for index in range(len(counts)):
        weighted += index * counts[index]
    mean = weighted / total
    second = third = fourth = 0.0
    for index in range(len(counts)):
        delta = index - mean
        term = counts[index] * delta * delta
        second, third, fourth = second + term, third + term * delta, fourth + term * delta * delta
    return mean, second / total, third / total, fourth / total


@compile_helper
def _add_direction(cells: IntArray, width: int, features: FloatArray, difference_probabilities: FloatArray) -> IntArray:
    """Add the features of one symmetric matrix. Return its marginal counts."""
    marginal, sums, differences = np.zeros(width, np.int64), np.zeros(2 * width, np.int64), np.zeros(width, np.int64)
    pairs = max_entry = np.int64(0)
    squares = xlog2x_sum = 0.0
    for cell in range(len(cells)):
        low, high, count = cells[cell, 0], cells[cell, 1], np.int64(cells[cell, 2])
        pairs += count
        marginal[low] += count
        marginal[high] += count
        sums[low + high] += count
        differences[high - low] += count
        # A pair fills two entries of the matrix, or one on the diagonal twice.
        entry = count << (low == high)
        max_entry = max(max_entry, entry)
        squares += 2.0 * count * entry
        xlog2x_sum += compute_xlog2x(entry) * (2 - (low == high))
    total = float(pairs)
    mean_sum, tendency, shade, prominence = _compute_central_moments(sums, total)
    mean_difference, difference_variance, _, _ = _compute_central_moments(differences, total)
    mean, contrast = mean_sum / 2, difference_variance + mean_difference * mean_difference
    variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
    joint_entropy = compute_entropy(2 * total, xlog2x_sum)
    marginal_entropy = compute_histogram_entropy(marginal, 2 * total)
    information = 2 * marginal_entropy - joint_entropy
    information = information if information > 1e-13 else 0.0  # Imc2 would take the root of rounding error
    location = (mean, mean_sum, variance, covariance + mean * mean, covariance / variance if variance else 1.0)
    moments = (tendency, shade, prominence, contrast, mean_difference, difference_variance)
    uniformities = (squares / (4 * total * total), max_entry / (2 * total))
    entropies = (joint_entropy, compute_histogram_entropy(sums, total), compute_histogram_entropy(differences, total))
    imc1 = -information / marginal_entropy if marginal_entropy else 0.0
    correlations = (imc1, math.sqrt(-math.expm1(-2 * information)))
    for index, value in enumerate(location + moments + uniformities + entropies + correlations):
        features[index] += value
    for difference in range(width):
        difference_probabilities[difference] += differences[difference] / total
    return marginal


@compile_helper
def _add_homogeneities(difference_probabilities: FloatArray, features: FloatArray) -> None:
    """Id, Idn, Idm, Idmn and InverseVariance are linear in the probabilities, so one pass covers all directions."""
    max_level = len(difference_probabilities) - 1
    for difference in range(max_level):
        probability, relative = difference_probabilities[difference], difference / max_level
        features[18] += probability / (1 + difference)
        features[19] += probability / (1 + relative)
        features[20] += probability / (1 + difference * difference)
        features[21] += probability / (1 + relative * relative)
        features[22] += probability / (difference * difference) if difference else 0.0


@compile_kernel("u2[::1], u4[::1], i8[::1], i8[::1], b1")
def compute_glcm_features(
    grid: IntArray, voxel_indices: IntArray, histogram: IntArray, offsets: IntArray, mcc: bool
) -> FloatArray:
    present_levels, width = find_present_levels(histogram), len(histogram)
    level_count = len(present_levels)
    row_offsets = np.zeros(width, np.uint32)  # only levels that occur get a row; column 0 counts the background
    for rank in range(level_count):
        row_offsets[present_levels[rank]] = rank * width
    counts = np.zeros((3, level_count * width), np.uint32)
    cells = np.empty((min(level_count * (level_count + 1) // 2, len(voxel_indices)) + 1, 3), np.uint32)
    features, difference_probabilities, direction_count = np.zeros(_FEATURE_COUNT), np.zeros(width), 0
    for direction in range(len(offsets)):
        slot = max(direction - 1, 0) % 3
        if slot == 0:
            _count_pairs(grid, voxel_indices, row_offsets, offsets[direction], direction > 0, counts)
        if level_count == 1:  # a constant region, including one without pairs
            counts[slot, present_levels[0]] = 1
        cell_count = _collect_cells(counts[slot], row_offsets, present_levels, cells)
        if cell_count:
            marginal = _add_direction(cells[:cell_count], width, features, difference_probabilities)
            if mcc:
                features[-1] += compute_mcc(cells[:cell_count], marginal) if level_count > 1 else 1.0
            direction_count += 1
    _add_homogeneities(difference_probabilities, features)
    for index in range(_FEATURE_COUNT):
        features[index] /= direction_count
    return features[: _FEATURE_COUNT if mcc else _FEATURE_COUNT - 1]
