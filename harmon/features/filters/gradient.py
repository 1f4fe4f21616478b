"""Central differences per millimetre with edge padding, rounded to float32 as in ITK."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from harmon.features.filters.base import Response, SpatialFilter, read_window

if TYPE_CHECKING:
    from harmon.features.image import InputImage
    from harmon.features.region import Region


class Gradient(SpatialFilter):
    pyradiomics_name = "Gradient"

    def get_margin(self, spacing: float) -> int:
        return 1

    def compute_responses(self, image: InputImage, region: Region, force_2d: bool) -> Iterator[Response]:
        axes = zip(region.box, image.voxels.shape, map(self.get_margin, image.spacing), strict=True)
        padded = [np.arange(span.start - margin, span.stop + margin).clip(0, size - 1) for span, size, margin in axes]
        window, strides, indices = read_window(image, region, padded)
        indices += sum(strides)
        squares = np.zeros(indices.size)
        for axis in reversed(image.axes):
            weight = 0.5 / image.spacing[axis]
            squares += (weight * window[indices + strides[axis]] - weight * window[indices - strides[axis]]) ** 2
        yield Response("gradient", np.sqrt(squares).astype(np.float32))
