"""The Laplacian of Gaussian as ITK defines it, computed only for the region's box.

ITK filters recursively with Deriche's fourth-order approximation of the Gaussian (INRIA report 1893, with the
constants of Farnebäck and Westin) and stores single precision after each pass. Here each pass is a product with
the same impulse response, with the same rounding, so that the same voxels fall in the same bins.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from harmon.core.arrays import FloatArray
from harmon.features.filters.base import Response, SpatialFilter
from harmon.features.setting_types import FiniteNumber

if TYPE_CHECKING:
    from harmon.features.image import InputImage
    from harmon.features.region import Region

_DEFAULT_SIGMAS = (1.0, 3.0, 5.0)
_TRUNCATION = 16  # sigmas; the response beyond is below a hundredth of single precision
_TILE_SIZE = 64  # outputs per product, which keeps the cost per voxel bounded on long axes
_POLES = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_CURVATURE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])


def _parse_sigmas(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return _DEFAULT_SIGMAS if value else ()
    return (value,) if isinstance(value, int | float) else value


class LaplacianOfGaussian(SpatialFilter):
    """Scale-normalized, with edge padding. The setting lists sigmas in millimetres; an instance applies one."""

    setting_type = Annotated[
        tuple[Annotated[FiniteNumber, Field(ge=0.001, le=100)], ...], BeforeValidator(_parse_sigmas)
    ]
    default_setting = ()
    pyradiomics_name, pyradiomics_keyword = "LoG", "sigma"

    @classmethod
    def from_setting(cls, setting: tuple[float, ...]) -> list[Self]:
        return [cls(sigma) for sigma in setting]

    def get_margin(self, spacing: float) -> int:
        return _compute_margin(self.parameter / spacing)

    def compute_responses(self, image: InputImage, region: Region, force_2d: bool) -> Iterator[Response]:
        column_prefix = f"log-sigma-{str(self.parameter).replace('.', '-')}-mm-3D"
        yield Response(column_prefix, self._filter_box(image, region.box)[region.mask])

    @np.errstate(invalid="ignore")  # the engine rejects non-finite responses
    def _filter_box(self, image: InputImage, box: tuple[slice, ...]) -> NDArray[np.float32]:
        window, outputs = [], []
        for span, margin in zip(box, map(self.get_margin, image.spacing), strict=True):
            start = max(span.start - margin, 0)
            window.append(slice(start, span.stop + margin))
            outputs.append(range(span.start - start, span.stop - start))
        # Subtracting a constant makes the response of a constant image exactly 0.
        voxels = np.subtract(image.voxels[*window], image.voxels[box][0, 0, 0], dtype=np.float64, order="C")
        total = np.zeros([len(output) for output in outputs], dtype=np.float32)
        for derived in reversed(image.axes):
            term = voxels
            for axis in (derived, *(axis for axis in reversed(image.axes) if axis != derived)):
                term = _filter_axis(term, axis, outputs[axis], self.parameter, image.spacing[axis], axis == derived)
            term *= 1 / image.spacing[derived] ** 2
            np.add(total, term, out=total, casting="same_kind")
        return total


def _compute_margin(sigma_voxels: float) -> int:
    return math.ceil(_TRUNCATION * sigma_voxels) + 1


@lru_cache(maxsize=64)
def _compute_impulse_response(sigma: float, spacing: float, is_derivative: bool) -> FloatArray:
    """Return the weights at distances 0, 1, 2... until they are negligible in double precision."""
    sigma_voxels = sigma / spacing
    distance = np.arange(2 * _compute_margin(sigma_voxels), dtype=float)
    exponentials = np.exp(np.outer(distance / sigma_voxels, _POLES))
    gaussian = (exponentials @ _GAUSSIAN).real
    gaussian = gaussian / (2 * gaussian.sum() - gaussian[0])
    if not is_derivative:
        return gaussian
    curvature = (exponentials @ _CURVATURE).real
    curvature = curvature - (2 * curvature.sum() - curvature[0]) * gaussian
    curvature[0] = -2 * curvature[1:].sum()
    return curvature * (sigma**2 / (curvature @ distance**2))


@lru_cache(maxsize=256)
def _build_weight_matrix(outputs: range, length: int, sigma: float, spacing: float, is_derivative: bool) -> FloatArray:
    """Return a row of `length` weights for each of `outputs`. The end columns include the weights of the padding."""
    response = np.append(_compute_impulse_response(sigma, spacing, is_derivative), 0.0)
    tail_sums = np.cumsum(response[::-1])[::-1]
    positions = np.array(outputs)
    weights = response.take(np.abs(positions[:, None] - np.arange(length)), mode="clip")
    weights[:, 0] += tail_sums.take(positions + 1, mode="clip")
    weights[:, -1] += tail_sums.take(length - positions, mode="clip")
    return weights


def _filter_axis(
    voxels: FloatArray, axis: int, output_range: range, sigma: float, spacing: float, is_derivative: bool
) -> FloatArray:
    from harmon.features.kernels.convolution import round_to_float32

    before, length, after = voxels.shape[:axis], voxels.shape[axis], voxels.shape[axis + 1 :]
    lines = voxels.reshape(math.prod(before), length, math.prod(after))
    result = np.empty((lines.shape[0], len(output_range), lines.shape[2]))
    margin = _compute_margin(sigma / spacing)
    for start in range(0, len(output_range), _TILE_SIZE):
        tile, out = output_range[start : start + _TILE_SIZE], result[:, start : start + _TILE_SIZE]
        low, high = max(tile.start - margin, 0), min(tile.stop + margin, length)
        outputs = range(tile.start - low, tile.stop - low)
        weights = _build_weight_matrix(outputs, high - low, sigma, spacing, is_derivative)
        if after:
            np.matmul(weights, lines[:, low:high], out=out)
        else:
            np.matmul(lines[:, low:high, 0], weights.T, out=out[:, :, 0])
    round_to_float32(result.ravel())
    return result.reshape(*before, len(output_range), *after)
