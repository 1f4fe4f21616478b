"""GLSZM: connected zones of one grey level, by union-find."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import DIRECTIONS, IntArray, count_trailing_zeros
from harmon.features.kernels.compiler import compile_helper, compile_kernel
from harmon.features.kernels.sizes import SIZE_FEATURE_COUNT, add_size_features

_NO_DIRECTION = 13


def _build_link_table(directions: IntArray) -> IntArray:
    """Map each bit mask of equal backward neighbours to one bit per connected group, which is already one zone."""
    bit = 1 << np.arange(len(directions))
    adjacent = (np.abs(directions[:, None] - directions).max(axis=2) <= 1) @ bit
    bit_masks = np.arange(1 << len(directions))
    adjacent_to_mask = np.bitwise_or.reduce(np.where(bit_masks[:, None] & bit, adjacent, 0), axis=1)
    links, remaining = np.zeros_like(bit_masks), bit_masks.copy()
    while remaining.any():
        group = remaining & -remaining
        links |= group
        for _ in directions:
            group = adjacent_to_mask[group] & remaining
        remaining &= ~group
    return links.astype(np.uint16)


LINK_TABLE = _build_link_table(DIRECTIONS)


@compile_helper
def _find_linked_index(grid_index: int, link_bits: int, steps: IntArray) -> np.uint32:
    """Return the index of the neighbour at the lowest of `link_bits`, or `grid_index` if no bit is set."""
    return np.uint32(grid_index - steps[np.uint32(count_trailing_zeros(link_bits | 1 << _NO_DIRECTION))])


@compile_helper
def _find_root(parents: IntArray, zone: np.uint32) -> np.uint32:
    while parents[zone] != zone:
        parents[zone] = parents[parents[zone]]
        zone = parents[zone]
    return zone


@compile_helper
def _compute_zone_features(sizes: IntArray, levels: IntArray, width: int) -> FloatArray:
    """Zones with size 0 are ignored. The matrix has a row for each distinct value of `sizes`."""
    max_size = np.int64(0)
    for zone in range(len(sizes)):
        max_size = np.maximum(max_size, np.int64(sizes[zone]))
    rows = np.zeros(max_size + 1, np.uint32)
    for zone in range(len(sizes)):
        rows[sizes[zone]] = 1
    distinct_sizes, size_count = np.empty(len(sizes), np.int64), 0
    for size in range(1, max_size + 1):
        if rows[size]:
            rows[size], distinct_sizes[size_count] = size_count, size
            size_count += 1
    rows[0] = size_count
    counts = np.zeros((size_count + 1, width), np.int64)
    for zone in range(len(sizes)):
        counts[rows[sizes[zone]], levels[zone]] += 1
    features = np.zeros(SIZE_FEATURE_COUNT)
    add_size_features(counts, distinct_sizes[:size_count], features)
    return features


@compile_kernel("i8, u4[::1], u2[::1], u2[::1], i8, i8[::1], u2[::1]")
def compute_glszm_features(
    cell_count: int,
    voxel_indices: IntArray,
    levels: IntArray,
    backward_matches: IntArray,
    width: int,
    offsets: IntArray,
    links: IntArray,
) -> FloatArray:
    steps = np.zeros(_NO_DIRECTION + 1, np.int64)
    for direction in range(len(offsets)):
        steps[direction] = offsets[direction]
    # Each voxel takes the zone of its first link, or starts a zone. Voxels with more links merge zones afterwards.
    # Three short loops run twice as fast as one, in which each read would wait for the writes before it.
    zone_grid, merge_voxels = np.empty(cell_count, np.uint32), np.empty(len(voxel_indices), np.uint32)
    sources, zone_levels = np.empty(len(voxel_indices), np.uint32), np.empty(len(voxel_indices), np.uint16)
    zone_count = merge_count = np.uint64(0)
    for voxel in range(len(voxel_indices)):
        grid_index, link_bits = voxel_indices[voxel], np.int64(links[backward_matches[voxel]])
        zone_grid[grid_index], zone_levels[zone_count], merge_voxels[merge_count] = zone_count, levels[voxel], voxel
        sources[voxel] = _find_linked_index(grid_index, link_bits, steps)
        zone_count += np.uint64(link_bits == 0)
        merge_count += np.uint64(link_bits & (link_bits - 1) != 0)
    for voxel in range(len(voxel_indices)):
        zone_grid[voxel_indices[voxel]] = sources[voxel] = zone_grid[sources[voxel]]
    sizes = np.zeros(np.int64(zone_count), np.uint32)
    for voxel in range(len(voxel_indices)):
        sizes[sources[voxel]] += 1
    parents = np.empty(np.int64(zone_count), np.uint32)
    for zone_index in range(len(parents)):
        parents[zone_index] = zone_index
    for merge_voxel in merge_voxels[:merge_count]:
        grid_index, link_bits = voxel_indices[merge_voxel], np.int64(links[backward_matches[merge_voxel]])
        zone = _find_root(parents, zone_grid[grid_index])
        link_bits &= link_bits - 1
        while link_bits:
            other_zone = _find_root(parents, zone_grid[_find_linked_index(grid_index, link_bits, steps)])
            parents[max(zone, other_zone)] = zone = min(zone, other_zone)
            link_bits &= link_bits - 1
    for zone_index in range(len(parents) - 1, -1, -1):  # parents come before their children
        size = sizes[zone_index]
        sizes[zone_index] = 0
        sizes[parents[zone_index]] += size
    return _compute_zone_features(sizes, zone_levels, width)
