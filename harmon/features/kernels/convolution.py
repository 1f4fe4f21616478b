"""Kernels for the image filters."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.kernels.compiler import compile_kernel

_BLOCK_SIZE = 512


@compile_kernel("f8[::1], f8[::1], i8")
def convolve(voxels: FloatArray, taps: FloatArray, stride: int) -> FloatArray:
    """Convolve flattened `voxels` along the axis with `stride`. Sums in PyWavelets' order, to preserve ties."""
    last_tap = len(taps) - 1
    result = np.empty(len(voxels) - last_tap * stride)
    for start in range(0, len(result), _BLOCK_SIZE):
        block = result[start : start + _BLOCK_SIZE]
        for index in range(len(block)):
            block[index] = 0.0
        for tap in range(0, last_tap, 2):  # wavelets have an even number of taps
            first, second = voxels[start + (last_tap - tap) * stride :], voxels[start + (last_tap - tap - 1) * stride :]
            first_weight, second_weight = taps[tap], taps[tap + 1]
            for index in range(len(block)):
                block[index] = block[index] + first_weight * first[index] + second_weight * second[index]
    return result


@compile_kernel("f8[::1]")
def round_to_float32(values: FloatArray) -> None:
    for index in range(len(values)):
        values[index] = np.float32(values[index])
