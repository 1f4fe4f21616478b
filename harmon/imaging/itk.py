"""Conversions to and from SimpleITK."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk

from harmon.imaging.volume import Grid, Volume


def to_itk(volume: Volume) -> sitk.Image:
    voxels = volume.voxels
    image = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(volume.grid.spacing.tolist())
    image.SetOrigin(volume.grid.origin.tolist())
    image.SetDirection(volume.grid.direction.ravel().tolist())
    return image


def get_itk_grid(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    """Return the grid of the first three axes. A 2D image becomes one slice, 1 mm thick."""
    dimension = image.GetDimension()
    direction = np.eye(max(dimension, 3))
    direction[:dimension, :dimension] = np.reshape(image.GetDirection(), (dimension, dimension))
    return Grid(
        np.array((*image.GetSize(), 1)[:3], np.intp),
        np.array((*image.GetSpacing(), 1)[:3]),
        np.array((*image.GetOrigin(), 0)[:3]),
        direction[:3, :3],
    )


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Results are reproducible only at a fixed thread count, and N4's inner filters use only the global setting."""
    thread_count = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(thread_count)
