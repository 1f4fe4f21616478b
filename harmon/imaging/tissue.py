"""Tissue classes by Atropos (Avants et al. 2011), and patches of healthy white matter."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from harmon.core.errors import InputError
from harmon.imaging.resampling import downsample_volume, resample_volume
from harmon.imaging.volume import Volume, find_bounding_box
from harmon.isolated import ANTSPYX, SCRIPT_DIRECTORY

_WHITE_MATTER_LABEL = 3
_PATCH_COUNT = 30
_PATCH_MM = 8
_WORKING_MM = 2


def _segment_tissues(t1: Volume, brain: Volume) -> Volume:
    """Label fluid 1, grey matter 2 and white matter 3 within `brain`, at a spacing of 2 mm or more."""
    coarse = downsample_volume(t1.crop(find_bounding_box(brain.voxels)), _WORKING_MM)
    mask = resample_volume(brain, coarse.grid, "nearest")
    arguments = {"voxels": coarse.voxels, "mask": mask.voxels, "spacing": coarse.grid.spacing.tolist()}
    labels = ANTSPYX.call(SCRIPT_DIRECTORY / "antspyx_calls.py", "segment_tissues", **arguments)
    if labels is None:
        raise InputError("Atropos could not segment three tissues. Check that the scan is a brain T1.")
    return replace(coarse, voxels=labels)


def sample_white_matter_patches(t1: Volume, healthy_brain: Volume, seed: int) -> Volume:
    """Return one mask of random, non-adjacent cubes that lie entirely in white matter."""
    classes = resample_volume(_segment_tissues(t1, healthy_brain), t1.grid, "nearest")
    white_matter = replace(t1, voxels=(classes.voxels == _WHITE_MATTER_LABEL) & healthy_brain.voxels).trim_zeros()
    patch_shape = np.maximum(np.rint(_PATCH_MM / t1.grid.spacing[::-1]), 1).astype(int)
    corners = np.argwhere(ndimage.minimum_filter(white_matter.voxels, patch_shape, mode="constant")) - patch_shape // 2
    rng, patches = np.random.default_rng(seed), np.zeros_like(white_matter.voxels)
    for count in range(_PATCH_COUNT):
        if not len(corners):
            raise InputError(
                f"only {count} of {_PATCH_COUNT} patches fit in white matter. Check that it is a brain T1."
            )
        corner = rng.choice(corners)
        patches[tuple(map(slice, corner, corner + patch_shape, strict=True))] = True
        corners = corners[(np.abs(corners - corner) > patch_shape).any(axis=1)]
    return replace(white_matter, voxels=patches).trim_zeros()
