"""Types and helpers that several kernels use."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from harmon.features.kernels.compiler import compile_helper

type IntArray = NDArray[Any]

# One of each opposite pair of steps (z, y, x). The first four lie within a slice.
DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)], dtype=np.int64)
_LOOKUP_SIZE = 2048
_XLOG2X_LOOKUP = np.arange(_LOOKUP_SIZE) * np.log2(np.arange(_LOOKUP_SIZE).clip(1))


@intrinsic
def _count_trailing_zeros(_typing_context: Any, integer_type: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return integer_type(integer_type), generate_code


count_trailing_zeros: Callable[..., Any] = _count_trailing_zeros


@compile_helper
def compute_xlog2x(count: int) -> float:
    return _XLOG2X_LOOKUP[np.uint32(count)] if count < _LOOKUP_SIZE else count * math.log2(count)


@compile_helper
def compute_entropy(total: float, xlog2x_sum: float) -> float:
    """Return the entropy in bits of counts that sum to `total`."""
    return max(compute_xlog2x(int(total)) - xlog2x_sum, 0.0) / total


@compile_helper
def compute_histogram_entropy(counts: IntArray, total: float) -> float:
    xlog2x_sum = 0.0
    for index in range(len(counts)):
        xlog2x_sum += compute_xlog2x(counts[index])
    return compute_entropy(total, xlog2x_sum)


@compile_helper
def find_present_levels(histogram: IntArray) -> IntArray:
    present_levels = np.empty(len(histogram), np.uint32)
    level_count = 0
    for level in range(len(histogram)):
        present_levels[level_count] = level
        level_count += histogram[level] > 0
    return present_levels[:level_count]
