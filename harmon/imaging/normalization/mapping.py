"""Maps from the raw intensities of one scan to normalized intensities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError


@dataclass(frozen=True)
class AffineMap:
    """scale * x + offset, with a positive scale. Grey levels under a fixed bin count are invariant to it."""

    scale: float = 1.0
    offset: float = 0.0

    def __call__(self, voxels: ArrayLike) -> FloatArray:
        return np.asarray(voxels, np.float64) * self.scale + self.offset


@dataclass(frozen=True, eq=False)
class PiecewiseLinearMap:
    """Linear interpolation between landmarks, with linear extrapolation beyond them."""

    sources: FloatArray
    targets: FloatArray

    def __call__(self, voxels: ArrayLike) -> FloatArray:
        values = np.asarray(voxels, np.float64)
        slopes = np.diff(self.targets) / np.diff(self.sources)
        below, above = np.minimum(values - self.sources[0], 0), np.maximum(values - self.sources[-1], 0)
        return np.interp(values, self.sources, self.targets) + below * slopes[0] + above * slopes[-1]


type IntensityMap = AffineMap | PiecewiseLinearMap


def make_affine_statistics(centre: float, scale: float, scale_name: str) -> FloatArray:
    """Return the statistics of the normalization (x - centre) / scale. `scale_name` is for the error message."""
    if not scale > 0:
        raise InputError(f"{scale_name} is {scale:g}, and must be positive to divide by. Check the scan and its masks.")
    return np.array([centre, scale], np.float64)


def build_landmark_map(sources: FloatArray, targets: FloatArray) -> PiecewiseLinearMap:
    """Merge equal `sources` into one landmark, at the mean of their `targets`."""
    distinct, inverse_indices = np.unique(sources, return_inverse=True)
    return PiecewiseLinearMap(distinct, np.bincount(inverse_indices, targets) / np.bincount(inverse_indices))
