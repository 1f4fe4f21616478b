"""Kernels for shape. Masks have a border of background, and vertices are (z, y, x) in half voxels."""

import math

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray
from harmon.features.kernels.compiler import compile_helper, compile_kernel

_PRUNING_PASSES = 3  # further passes cost more time than they save


@compile_helper
def _count_surface_vertices(mask: IntArray) -> int:
    """Count the pairs of face neighbours with exactly one voxel in `mask`."""
    flat, count = mask.reshape(mask.size), 0
    for stride in (1, mask.shape[2], mask.shape[1] * mask.shape[2]):
        shifted = flat[stride:]
        for index in range(len(shifted)):
            count += flat[index] != shifted[index]
    return count


@compile_kernel("u1[:, :, ::1]")
def count_cube_cases(mask: IntArray) -> tuple[IntArray, IntArray]:
    """Return (sum of z, sum of y, sum of x, count) for each marching-cubes case, and the mesh's vertices."""
    depth, height, width = mask.shape
    case_sums, vertices = np.zeros((256, 4), np.int64), np.empty((_count_surface_vertices(mask) + 1, 3), np.uint32)
    cases, count = np.empty(width - 1, np.uint8), 0
    for z in range(depth - 1):
        for y in range(height - 1):
            for x in range(width - 1):
                near = mask[z, y, x] | mask[z, y, x + 1] << 1 | mask[z, y + 1, x] << 2 | mask[z, y + 1, x + 1] << 3
                far = mask[z + 1, y, x] | mask[z + 1, y, x + 1] << 1 | mask[z + 1, y + 1, x] << 2
                cases[x] = near | far << 4 | mask[z + 1, y + 1, x + 1] << 7
            for x in range(width - 1):
                case = cases[x]
                if case == 0 or case == 255:
                    continue
                for column, value in enumerate((z, y, x, 1)):
                    case_sums[case, column] += value
                for dz, dy, dx in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
                    vertices[count, 0], vertices[count, 1], vertices[count, 2] = 2 * z + dz, 2 * y + dy, 2 * x + dx
                    count += (case ^ case >> (4 * dz + 2 * dy + dx)) & 1
    return case_sums, vertices[:count]


@compile_kernel("u1[:, :, ::1]")
def compute_voxel_moments(mask: IntArray) -> IntArray:
    """Return the sum over voxels of v v', for v = (z, y, x, 1)."""
    moments = np.zeros((4, 4), np.int64)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            count = first = second = np.int64(0)
            for x in range(mask.shape[2]):
                inside = np.int64(mask[z, y, x])
                count, first, second = count + inside, first + (x & -inside), second + (x * x & -inside)
            for i, factor in ((0, z), (1, y), (3, 1)):
                for j, term in enumerate((z * count, y * count, first, count)):
                    moments[i, j] += factor * term
            for j, term in enumerate((z * first, y * first, second, first)):
                moments[2, j] += term
    return moments


@compile_helper
def _compute_max_distance(
    vertices: IntArray, selected: IntArray, spacing: FloatArray, lower_bound: float, scratch: FloatArray
) -> float:
    """Return the maximum distance among the `selected` vertices, or `lower_bound` if that is larger."""
    count = len(selected)
    squared_radii, max_squared_radius = scratch[3], 0.0
    for index in range(count):
        squared_radii[index] = 0.0
    for axis in range(3):
        low, high = math.inf, 0.0
        for index in range(count):
            scratch[axis, index] = position = vertices[selected[index], axis] * (spacing[axis] / 2)
            low, high = min(low, position), max(high, position)
        for index in range(count):
            delta = scratch[axis, index] - (low + high) / 2
            squared_radii[index] += delta * delta
            max_squared_radius = max(max_squared_radius, squared_radii[index])
    # By the triangle inequality, vertices within min_radius of the centre cannot exceed lower_bound.
    min_radius, retained_count = max(lower_bound - math.sqrt(max_squared_radius), 0.0), 0
    for index in range(count):
        for axis in range(3):
            scratch[axis, retained_count] = scratch[axis, index]
        retained_count += squared_radii[index] >= min_radius * min_radius
    squares, max_square = scratch[3], 0.0
    for i in range(retained_count):
        z, y, x, squares[i] = scratch[0, i], scratch[1, i], scratch[2, i], 0.0
        for j in range(i):
            dz, dy, dx = scratch[0, j] - z, scratch[1, j] - y, scratch[2, j] - x
            squares[j] = max(squares[j], dz * dz + dy * dy + dx * dx)
    for i in range(retained_count):
        max_square = max(max_square, squares[i])
    return max(lower_bound, math.sqrt(max_square))


@compile_helper
def _add_hull_side(
    vertices: IntArray, ends: IntArray, line_axis: int, position_axis: int, hull: IntArray, size: int
) -> int:
    """Append to `hull` the vertices in `ends` (-1 for none) that can be convex corners. Return its new size.

    Each branchless pass removes the vertices at which the outline is not convex.
    """
    chain, count = hull[size:], np.uint64(0)
    for line in range(len(ends)):
        chain[count, 0] = ends[line]
        count += np.uint64(ends[line] >= 0)
    length = np.int64(count)
    for index in range(length):
        vertex = np.uint32(chain[index, 0])
        chain[index, 1], chain[index, 2] = vertices[vertex, line_axis], vertices[vertex, position_axis]
    for _ in range(_PRUNING_PASSES):
        if length < 3:
            break
        retained_count, du, dv = np.uint64(1), chain[1, 1] - chain[0, 1], chain[1, 2] - chain[0, 2]
        for index in range(1, length - 1):
            vertex, u, v = chain[np.uint32(index), 0], chain[np.uint32(index), 1], chain[np.uint32(index), 2]
            next_du, next_dv = chain[np.uint32(index + 1), 1] - u, chain[np.uint32(index + 1), 2] - v
            chain[retained_count, 0], chain[retained_count, 1], chain[retained_count, 2] = vertex, u, v
            retained_count += np.uint64(du * next_dv > dv * next_du)
            du, dv = next_du, next_dv
        for column in range(3):
            chain[retained_count, column] = chain[length - 1, column]
        length = np.int64(retained_count) + 1
    return size + int(length)


@compile_kernel("u4[:, ::1], UniTuple(i8, 3), f8[::1]")
def compute_diameters(vertices: IntArray, shape: tuple[int, ...], spacing: FloatArray) -> FloatArray:
    """Return the maximum in-plane distance for the planes normal to each axis, then the maximum 3D distance.

    Only corners of a plane's convex hull can be its farthest pair, and the farthest pair in space are corners in
    all three of their planes. Vertices come in raster order, so the first and last on a line are its ends.
    """
    result, hull_axis_bits = np.zeros(4), np.zeros(len(vertices), np.uint8)
    scratch = np.empty((4, 2 * len(vertices)))
    for axis, line_axis, position_axis in ((0, 1, 2), (1, 0, 2), (2, 0, 1)):
        line_count = 2 * shape[line_axis]
        ends = np.full((2 * shape[axis], 2, line_count), -1, np.int32)
        hull = np.empty((2 * line_count + 1, 3), np.int64)
        for vertex in range(len(vertices)):
            ends[vertices[vertex, axis], 1, line_count - 1 - vertices[vertex, line_axis]] = vertex
        for vertex in range(len(vertices) - 1, -1, -1):
            ends[vertices[vertex, axis], 0, vertices[vertex, line_axis]] = vertex
        for iteration in range(len(ends)):
            plane = (iteration + len(ends) // 2) % len(ends)  # start at the middle, where planes are widest
            size = np.int64(0)
            for side in range(2):
                size = _add_hull_side(vertices, ends[plane, side], line_axis, position_axis, hull, size)
            result[axis] = _compute_max_distance(vertices, hull[:size, 0], spacing, result[axis], scratch)
            for corner in hull[:size, 0]:
                hull_axis_bits[corner] |= 1 << axis
    corners, count = np.empty(len(vertices), np.int64), 0
    for vertex in range(len(vertices)):
        corners[count] = vertex
        count += hull_axis_bits[vertex] == 0b111
    result[3] = _compute_max_distance(vertices, corners[:count], spacing, max(result[0], result[1], result[2]), scratch)
    return result
