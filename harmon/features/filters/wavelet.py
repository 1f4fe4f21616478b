"""One level of the stationary wavelet transform. Odd sizes are padded to even, and the boundary is periodic."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from harmon.core.arrays import FloatArray
from harmon.core.errors import suggest_name
from harmon.features.filters.base import Response, SpatialFilter, read_window

if TYPE_CHECKING:
    from harmon.features.image import InputImage
    from harmon.features.region import Region

_DEFAULT_WAVELET = "coif1"


def _parse_wavelet(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return _DEFAULT_WAVELET if value else None
    import pywt

    if value not in (names := pywt.wavelist(kind="discrete")):
        raise ValueError(f"unknown wavelet {value!r}. {suggest_name(value, names)}")
    return value


class Wavelet(SpatialFilter):
    setting_type = Annotated[str | None, BeforeValidator(_parse_wavelet)]
    default_setting = None
    pyradiomics_name, pyradiomics_keyword = "Wavelet", "wavelet"

    def __init__(self, name: str) -> None:
        import pywt

        wavelet = pywt.Wavelet(name)
        self._taps = {"L": np.array(wavelet.dec_lo), "H": np.array(wavelet.dec_hi)}

    def get_margin(self, spacing: float) -> int:
        return len(self._taps["L"]) // 2

    def compute_responses(self, image: InputImage, region: Region, force_2d: bool) -> Iterator[Response]:
        from harmon.features.kernels.convolution import convolve

        axes = range(1, 3) if force_2d else image.axes
        axis_indices = [np.arange(span.start, span.stop) for span in region.box]
        for axis in axes:
            span, size, margin = region.box[axis], image.voxels.shape[axis], self.get_margin(image.spacing[axis])
            axis_indices[axis] = np.arange(span.start - margin + 1, span.stop + margin) % (size + size % 2) % size
        window, strides, voxel_indices = read_window(image, region, axis_indices)

        def decompose(voxels: FloatArray, band: str) -> Iterator[Response]:
            if len(band) == len(axes):
                dc_gain = math.prod(self._taps[letter].sum() for letter in band)
                yield Response(f"wavelet-{band}", voxels.take(voxel_indices), dc_gain)
                return
            for letter, taps in self._taps.items():
                yield from decompose(convolve(voxels, taps, strides[2 - len(band)]), band + letter)

        yield from decompose(window, "")
