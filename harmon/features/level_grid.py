"""A discretized region in the layout that the texture kernels read."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from harmon.features.binning import Discretization
from harmon.features.kernels.common import DIRECTIONS, IntArray
from harmon.features.kernels.neighbours import compute_neighbour_statistics, fill_grid
from harmon.features.region import Region


class NeighbourStatistics(NamedTuple):
    """The outputs of `compute_neighbour_statistics`."""

    backward_matches: IntArray
    run_starts: IntArray
    dependences: IntArray
    differences: IntArray


class GridLayout:
    """What all discretizations of `region` have in common."""

    def __init__(self, region: Region, force_2d: bool) -> None:
        padded = region.pad_mask()
        self.shape = padded.shape
        self.voxel_indices = padded.ravel().nonzero()[0].astype(np.uint32)
        self.directions = DIRECTIONS[:4] if force_2d or len(region.mask) == 1 else DIRECTIONS
        self.offsets = self.directions.dot(padded.strides)


class LevelGrid:
    """Grey levels in the region's padded box, with 0 for the background."""

    def __init__(self, layout: GridLayout, discretization: Discretization) -> None:
        self.voxel_indices, self.directions, self.offsets = layout.voxel_indices, layout.directions, layout.offsets
        self.voxel_levels, self.histogram = discretization
        self.padded = np.zeros(layout.shape, dtype=np.uint16)
        self.flat = self.padded.ravel()
        fill_grid(self.flat, self.voxel_indices, self.voxel_levels)

    @cached_property
    def neighbours(self) -> NeighbourStatistics:
        return NeighbourStatistics(
            *compute_neighbour_statistics(self.flat, self.voxel_indices, len(self.histogram), self.offsets)
        )
