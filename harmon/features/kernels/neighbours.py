"""One pass over every voxel's neighbours, and the GLDM and NGTDM features that follow from it."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray, find_present_levels
from harmon.features.kernels.compiler import compile_helper, compile_kernel, compile_summing_helper
from harmon.features.kernels.sizes import SIZE_FEATURE_COUNT, add_size_features, build_size_range

_CHUNK_SIZE = 1024  # grid cells compared at a time
_POPCOUNT = np.array([bits.bit_count() for bits in range(1 << 13)], dtype=np.uint8)


@compile_kernel("u2[::1], u4[::1], u2[::1]")
def fill_grid(grid: IntArray, voxel_indices: IntArray, levels: IntArray) -> None:
    for voxel in range(len(voxel_indices)):
        grid[voxel_indices[voxel]] = levels[voxel]


@compile_helper
def _compare_neighbours(grid: IntArray, start: int, length: int, offsets: IntArray, sign: int, out: IntArray) -> None:
    """Write to `out` a bit per equal neighbour at `sign * offsets`, the neighbours' sum, and their count.

    16-bit values fill the vector registers and can hold 13 times the maximum level. The bits are shifted in, last
    direction first: LLVM widens other ways of setting them to 64 bits.
    """
    centres, nearest, equal, total, neighbour_count = grid[start:], grid[start + sign :], out[0], out[1], out[2]
    for cell in range(length):
        equal[cell], total[cell], neighbour_count[cell] = 0, nearest[cell], nearest[cell] != 0
    for direction in range(len(offsets) - 3, 0, -3):
        base = start + sign * offsets[direction]
        first, second, third = grid[base:], grid[base + sign :], grid[base + 2 * sign :]
        for cell in range(length):
            centre, a, b, c = centres[cell], first[cell], second[cell], third[cell]
            equal[cell] = 8 * equal[cell] + 4 * (c == centre) + 2 * (b == centre) + (a == centre)
            total[cell] += a + b + c
            neighbour_count[cell] += np.uint16(a != 0) + np.uint16(b != 0) + np.uint16(c != 0)
    for cell in range(length):
        equal[cell] = 2 * equal[cell] + (nearest[cell] == centres[cell])


@compile_kernel("u2[::1], u4[::1], i8, i8[::1]")
def compute_neighbour_statistics(
    grid: IntArray, voxel_indices: IntArray, width: int, offsets: IntArray
) -> tuple[IntArray, ...]:
    """Return two direction bit masks per voxel, and two matrices with a column per level.

    The masks mark equal backward neighbours, and starts of runs longer than 1. The first matrix counts voxels by their
    number of equal neighbours. Row n of the second sums n * |level - neighbours' mean| over voxels with n neighbours.
    """
    backward_matches = np.empty(len(voxel_indices), np.uint16)
    run_starts = np.zeros((len(voxel_indices) + 63) // 64 * 64, np.uint16)  # read 64 at a time
    dependences = np.zeros((2 * len(offsets) + 1, width), np.int64)
    differences = np.zeros((2 * len(offsets) + 1, width), np.int64)
    backward, forward = np.empty((3, _CHUNK_SIZE), np.uint16), np.empty((3, _CHUNK_SIZE), np.uint16)
    voxel, count = np.uint64(0), np.uint64(len(voxel_indices))
    while voxel < count:
        start = np.int64(voxel_indices[voxel])
        length = min(_CHUNK_SIZE, voxel_indices[-1] + 1 - start)
        _compare_neighbours(grid, start, length, offsets, np.int64(-1), backward)
        _compare_neighbours(grid, start, length, offsets, np.int64(1), forward)
        while voxel < count and voxel_indices[voxel] < start + length:
            cell, level = np.uint32(voxel_indices[voxel] - start), grid[voxel_indices[voxel]]
            backward_bits, forward_bits = backward[0, cell], forward[0, cell]
            backward_matches[voxel], run_starts[voxel] = backward_bits, forward_bits & ~backward_bits
            dependences[_POPCOUNT[backward_bits] + _POPCOUNT[forward_bits], level] += 1
            neighbour_count = backward[2, cell] + forward[2, cell]
            neighbour_sum = np.int64(backward[1, cell] + forward[1, cell])
            differences[neighbour_count, level] += abs(np.int64(neighbour_count * level) - neighbour_sum)
            voxel += np.uint64(1)
    return backward_matches, run_starts.view(np.uint64), dependences, differences


@compile_kernel("i8[:, ::1]")
def compute_gldm_features(dependences: IntArray) -> FloatArray:
    features = np.zeros(SIZE_FEATURE_COUNT)
    add_size_features(dependences, build_size_range(len(dependences)), features)
    return features[:-2]


@compile_summing_helper
def _sum_level_pairs(level: FloatArray, counts: FloatArray, weighted: FloatArray) -> tuple[float, float, float, float]:
    """Return the sums over ordered pairs of levels for contrast, busyness, complexity and strength."""
    contrast = imbalance = complexity = strength = 0.0
    for i in range(len(level)):
        for j in range(i):
            delta, pair_total = level[i] - level[j], counts[i] + counts[j]
            contrast += counts[i] * counts[j] * delta * delta
            imbalance += abs(level[i] * counts[i] - level[j] * counts[j])
            complexity += delta * (weighted[i] + weighted[j]) / pair_total
            strength += pair_total * delta * delta
    return 2 * contrast, 2 * imbalance, 2 * complexity, 2 * strength


@compile_kernel("i8[:, ::1], i8[::1]")
def compute_ngtdm_features(differences: IntArray, histogram: IntArray) -> tuple[float, ...]:
    present_levels = find_present_levels(histogram)
    level_count = len(present_levels)
    level, count, weighted = np.empty(level_count), np.empty(level_count), np.empty(level_count)
    voxel_count = total = weighted_total = 0.0
    for rank in range(level_count):
        distance = 0.0
        for neighbour_count in range(1, len(differences)):
            distance += differences[neighbour_count, present_levels[rank]] / neighbour_count
        level[rank], count[rank] = present_levels[rank], histogram[present_levels[rank]]
        weighted[rank] = count[rank] * distance
        voxel_count += count[rank]
        total += distance
        weighted_total += weighted[rank]
    # Counts replace probabilities up to here, which keeps the comparisons with zero exact.
    contrast, imbalance, complexity, strength = _sum_level_pairs(level, count, weighted)
    normalizer = voxel_count * voxel_count * voxel_count * level_count * (level_count - 1)
    return (
        voxel_count / weighted_total if weighted_total else 1e6,
        contrast * total / normalizer if level_count > 1 else 0.0,
        weighted_total / imbalance if imbalance else 0.0,
        complexity / voxel_count,
        strength / voxel_count / total if total else 0.0,
    )
