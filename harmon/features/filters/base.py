"""The interfaces of image filters."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harmon.core.arrays import FloatArray, IndexArray

if TYPE_CHECKING:
    from harmon.features.image import InputImage
    from harmon.features.region import Region


class Response(NamedTuple):
    """A filtered image at the voxels of a region."""

    column_prefix: str
    values: NDArray[Any]
    dc_gain: float = 0.0
    """The change in `values` when 1 is added to the whole image."""


class ImageFilter:
    """Subclass `SpatialFilter` or `PointwiseFilter`. A falsy setting disables the filter."""

    setting_type: ClassVar[Any] = bool
    default_setting: ClassVar[Any] = False
    pyradiomics_name: ClassVar[str | None] = None
    pyradiomics_keyword: ClassVar[str | None] = None  # receives the setting

    def __init__(self, parameter: Any) -> None:
        self.parameter = parameter

    @classmethod
    def from_setting(cls, setting: Any) -> list[Self]:
        return [cls(setting)] if setting else []


class SpatialFilter(ImageFilter, ABC):
    """Reads a neighbourhood. If scale > 0, `scale * image + offset` must give `scale * values + offset * dc_gain`."""

    @abstractmethod
    def get_margin(self, spacing: float) -> int:
        """Return how many voxels beyond the region's box are read along an axis with this `spacing`."""

    @abstractmethod
    def compute_responses(self, image: InputImage, region: Region, force_2d: bool) -> Iterator[Response]: ...


class PointwiseFilter(ImageFilter, ABC):
    """Maps each voxel separately, and is recomputed for each rescaling of the image."""

    column_prefix: ClassVar[str]

    @abstractmethod
    def transform(self, values: FloatArray, peak: float) -> FloatArray:
        """`peak` is the maximum absolute value in the whole image."""


def read_window(
    image: InputImage, region: Region, axis_indices: Sequence[IndexArray]
) -> tuple[FloatArray, list[int], IndexArray]:
    """Return the flattened voxels at `axis_indices`, their strides, and the region's indices if it began at 0."""
    if all((np.diff(indices) == 1).all() for indices in axis_indices):
        voxels = image.voxels[tuple(slice(indices[0], indices[-1] + 1) for indices in axis_indices)]
    else:
        voxels = image.voxels[np.ix_(*axis_indices)]
    mask = np.zeros(voxels.shape, dtype=np.bool_)
    mask[tuple(slice(size) for size in region.mask.shape)] = region.mask
    strides = [math.prod(voxels.shape[axis + 1 :]) for axis in range(3)]
    return np.array(voxels, dtype=np.float64, order="C").ravel(), strides, np.flatnonzero(mask)
