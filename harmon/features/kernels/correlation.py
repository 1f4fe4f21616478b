"""The maximal correlation coefficient (MCC) of a symmetric co-occurrence matrix.

With P the matrix and p its marginal, P / sqrt(p p') has the eigenvalue 1 for the vector sqrt(p). MCC is the largest
magnitude among the others. Lanczos iteration finds it from the square of the deflated matrix.
"""

import math

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.common import IntArray, find_present_levels
from harmon.features.kernels.compiler import compile_helper, compile_summing_helper

# Relative residual. At 1e-8 the iteration can converge to the smaller of two close eigenvalues.
_TOLERANCE = 1e-12
_EPSILON = 2.0**-52  # PyRadiomics adds this to p p', which affects rare levels in large regions
_START_VECTOR = np.random.default_rng(0).normal(size=1009)


@compile_helper
def _build_deflated_matrix(cells: IntArray, marginal: IntArray) -> FloatArray:
    present_levels = find_present_levels(marginal)
    size, total = len(present_levels), 0.0
    ranks, roots = np.zeros(len(marginal), np.uint32), np.empty(size)
    for rank in range(size):
        ranks[present_levels[rank]], roots[rank] = rank, math.sqrt(marginal[present_levels[rank]])
        total += marginal[present_levels[rank]]
    matrix = np.empty((size, size))
    for i in range(size):
        factor = -roots[i] / total
        for j in range(size):
            matrix[i, j] = factor * roots[j]
    for cell in range(len(cells)):
        low, high = ranks[cells[cell, 0]], ranks[cells[cell, 1]]
        product = float(marginal[cells[cell, 0]]) * marginal[cells[cell, 1]]
        value = cells[cell, 2] / math.sqrt(product + _EPSILON * total * total)
        matrix[low, high] += value
        matrix[high, low] += value
    return matrix


@compile_summing_helper
def _multiply(matrix: FloatArray, row_count: int, vector: FloatArray, out: FloatArray) -> None:
    for i in range(row_count):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@compile_summing_helper
def _orthogonalize(vector: FloatArray, basis: FloatArray, row_count: int, projections: FloatArray) -> float:
    """Subtract from `vector` its projections on the first `row_count` rows of `basis`. Return its new norm."""
    for i in range(row_count - 1, -1, -1):
        projection = 0.0
        for j in range(len(vector)):
            projection += basis[i, j] * vector[j]
        for j in range(len(vector)):
            vector[j] -= projection * basis[i, j]
        projections[i] = projection
    squared_norm = 0.0
    for j in range(len(vector)):
        squared_norm += vector[j] * vector[j]
    return math.sqrt(squared_norm)


@compile_helper
def _find_largest_eigenvalue(diagonal: FloatArray, off_diagonal: FloatArray, size: int, upper_bound: float) -> float:
    """Apply Laguerre's method to a symmetric tridiagonal matrix, descending from `upper_bound`."""
    eigenvalue = upper_bound
    for _ in range(200):
        first = second = inverse = slope = curvature = 0.0
        for i in range(size):
            coupling = off_diagonal[i] * off_diagonal[i] * inverse
            pivot = eigenvalue - diagonal[i] - coupling
            if pivot <= 0:
                return eigenvalue
            inverse = 1 / pivot
            curvature = coupling * (curvature - 2 * slope * slope) * inverse
            slope = (1 + coupling * slope) * inverse
            first, second = first + slope, second + slope * slope - curvature
        step = size / (first + math.sqrt(max((size - 1) * (size * second - first * first), 0.0)))
        eigenvalue -= step
        if step <= 1e-14 * eigenvalue:
            break
    return eigenvalue


@compile_helper
def _compute_last_component(diagonal: FloatArray, off_diagonal: FloatArray, size: int, eigenvalue: float) -> float:
    """Return the unit eigenvector's last component. The recurrence starts there, where components are smallest."""
    previous, current, squared_norm = 0.0, 1.0, 1.0
    for i in range(size - 1, 0, -1):
        component = ((eigenvalue - diagonal[i]) * current - off_diagonal[i + 1] * previous) / off_diagonal[i]
        previous, current = current, component
        squared_norm += current * current
    return 1 / math.sqrt(squared_norm)


@compile_helper
def compute_mcc(cells: IntArray, marginal: IntArray) -> float:
    matrix = _build_deflated_matrix(cells, marginal)
    size = len(matrix)
    basis, vector, scratch = np.empty((size, size)), np.empty(size), np.empty(size)
    diagonal, off_diagonal = np.zeros(size), np.zeros(size + 1)
    for j in range(size):
        vector[j] = _START_VECTOR[j % len(_START_VECTOR)]
    norm, eigenvalue = _orthogonalize(vector, basis, np.int64(0), scratch), 0.0
    for step in range(size):
        inverse = 1 / norm
        for j in range(size):
            basis[step, j] = vector[j] = vector[j] * inverse
        _multiply(matrix, size, vector, scratch)
        _multiply(matrix, size, scratch, vector)
        off_diagonal[step + 1] = norm = _orthogonalize(vector, basis, step + 1, scratch)
        diagonal[step] = scratch[step]
        upper_bound = max(eigenvalue, diagonal[step]) + off_diagonal[step]
        eigenvalue = _find_largest_eigenvalue(diagonal, off_diagonal, step + 1, upper_bound)
        residual = norm * _compute_last_component(diagonal, off_diagonal, step + 1, eigenvalue)
        if residual <= _TOLERANCE * eigenvalue + 1e-28:
            break
    return math.sqrt(min(max(eigenvalue, 0.0), 1.0))
