"""GLRLM: runs of one grey level, for each direction."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray, count_trailing_zeros
from harmon.features.kernels.compiler import compile_helper, compile_kernel
from harmon.features.kernels.sizes import SIZE_FEATURE_COUNT, add_size_features, build_size_range

_LOW_BIT_MASK = np.uint64(0x0001_0001_0001_0001)


@compile_helper
def _find_run_starts(words: IntArray, direction: int, voxel_indices: IntArray, run_ends: IntArray) -> int:
    """Write to `run_ends` the voxels with bit `direction` set, and count them. Each of `words` has four voxels."""
    count = np.uint64(0)
    for block in range(len(words) // 16):
        flags = np.uint64(0)
        for word in range(16):
            flags |= (words[np.uint64(16 * block + word)] >> np.uint64(direction) & _LOW_BIT_MASK) << np.uint64(word)
        while flags:
            bit = np.int64(count_trailing_zeros(flags))
            run_ends[count] = voxel_indices[np.uint32(64 * block + 4 * (bit & 15) + (bit >> 4))]
            count += np.uint64(1)
            flags &= flags - np.uint64(1)
    return int(np.int64(count))


@compile_helper
def _count_runs(
    grid: IntArray, run_ends: IntArray, active_count: int, offset: int, histogram: IntArray, counts: IntArray
) -> int:
    """Extend all runs in parallel, branch-free. Fill one row of `counts` per length; return the maximum length."""
    width = len(histogram)
    for level in range(width):
        counts[0, level] = histogram[level]
    length = 1
    while active_count:
        row, continuing_count = counts[length], np.uint32(0)
        for level in range(width):
            row[level] = 0
        for run in range(active_count):
            run_end = np.uint32(run_ends[run] + offset)
            level = grid[run_end]
            row[level] += 1
            run_ends[continuing_count] = run_end
            continuing_count = np.uint32(continuing_count + (grid[np.uint32(run_end + offset)] == level))
        active_count, length = int(np.int64(continuing_count)), length + 1
    # Each row counts the runs of at least its length, and row 0 counts all voxels.
    for row_index in range(1, length):
        for level in range(width):
            counts[0, level] -= counts[row_index, level]
    for row_index in range(length - 1):
        for level in range(width):
            counts[row_index, level] -= counts[row_index + 1, level]
    return length


@compile_helper
def _has_line(box: IntArray, voxel_indices: IntArray, step: IntArray) -> bool:
    """Return whether a line along `step` contains two voxels of the region."""
    depth, height, width = box.shape
    for grid_index in voxel_indices:
        z, y, x = grid_index // (height * width), grid_index // width % height, grid_index % width
        while 0 < z < depth - 1 and 0 < y < height - 1 and 0 < x < width - 1:
            z, y, x = z + step[0], y + step[1], x + step[2]
            if box[z, y, x]:
                return True
    return False


@compile_kernel("u2[:, :, ::1], u4[::1], u8[::1], i8[::1], i8[:, ::1], i8[::1]")
def compute_glrlm_features(
    box: IntArray,
    voxel_indices: IntArray,
    run_starts: IntArray,
    histogram: IntArray,
    directions: IntArray,
    offsets: IntArray,
) -> FloatArray:
    grid, lengths = box.reshape(box.size), build_size_range(max(box.shape))
    counts = np.empty((len(lengths), len(histogram)), np.int64)
    run_ends = np.empty(len(voxel_indices), np.uint32)
    features, direction_count = np.zeros(SIZE_FEATURE_COUNT), 0
    for direction in range(len(offsets)):
        active_count = _find_run_starts(run_starts, direction, voxel_indices, run_ends)
        # Directions without a line are dropped. If all are, they are equivalent, and the last is used.
        is_fallback = direction == len(offsets) - 1 and direction_count == 0
        if active_count or _has_line(box, voxel_indices, directions[direction]) or is_fallback:
            max_length = _count_runs(grid, run_ends, active_count, offsets[direction], histogram, counts)
            add_size_features(counts, lengths[:max_length], features)
            direction_count += 1
    for index in range(SIZE_FEATURE_COUNT):
        features[index] /= direction_count
    return features
