"""Segmentation of the body from the surrounding air."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from harmon.core.arrays import BoolArray
from harmon.imaging.volume import Volume, find_bounding_box

MIN_BRAIN_ML, MAX_BRAIN_ML = 600, 2400
_MIN_COMPONENT_VOXELS = 10


def compute_otsu_threshold(voxels: NDArray[np.float32]) -> float:
    """Clip at the 99th percentile first, so that fat or vessels do not become the foreground."""
    upper_limit = np.percentile(voxels[voxels > voxels.min()], 99) if np.ptp(voxels) else voxels.max()
    counts, edges = np.histogram(np.minimum(voxels, upper_limit), 256)
    cumulative_counts, cumulative_sums = np.cumsum(counts)[:-1].astype(float), np.cumsum(counts * np.arange(256.0))
    deviations = cumulative_sums[-1] * cumulative_counts - cumulative_sums[:-1] * voxels.size
    between_variance = deviations**2 / np.maximum(cumulative_counts * (voxels.size - cumulative_counts), 1)
    return float(edges[between_variance.argmax() + 1])


def compute_body_mask(voxels: NDArray[np.float32]) -> BoolArray:
    """Threshold, remove small components, and fill each axial slice along its columns and then its rows."""
    components, _ = ndimage.label(voxels >= compute_otsu_threshold(voxels))
    mask = (np.bincount(components.ravel()) >= _MIN_COMPONENT_VOXELS)[components] & (components > 0)
    for axis in (1, 2):
        reverse_fill = np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
        mask = np.logical_or.accumulate(mask, axis) & reverse_fill
    return mask


def is_skull_stripped(signal: Volume) -> bool:
    """Return whether the mask `signal` has the volume of a brain and tapers at both ends of each axis."""
    if not MIN_BRAIN_ML <= np.count_nonzero(signal.voxels) * signal.grid.voxel_ml <= MAX_BRAIN_ML:
        return False
    cropped = signal.voxels[find_bounding_box(signal.voxels)]
    areas = (np.count_nonzero(cropped, axis=plane) for plane in ((1, 2), (0, 2), (0, 1)))
    return all(max(area[0], area[-1]) < area.max() / 2 for area in areas)
