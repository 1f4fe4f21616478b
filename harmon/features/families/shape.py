"""Shape, from counts of the marching-cubes cases on the region's surface."""

import math
from typing import TYPE_CHECKING

import numpy as np

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.errors import InputError
from harmon.features.families.base import ShapeFamily
from harmon.features.families.marching_cubes import SQUARE_TERMS, TRIANGLE_AREAS, TRIANGLE_CASES, VOLUME_TERMS

if TYPE_CHECKING:
    from harmon.features.region import Region


def _compute_shape_3d(region: Region, spacing: tuple[float, ...]) -> list[float]:
    from harmon.features.kernels.mesh import compute_diameters, count_cube_cases

    padded, spacings = region.pad_mask(), np.array(spacing)
    case_sums, vertices = count_cube_cases(padded.view(np.uint8))
    voxel_volume = math.prod(spacing)
    volume = float((case_sums * VOLUME_TERMS).sum()) * voxel_volume
    area = float(case_sums[TRIANGLE_CASES, 3] @ np.sqrt(TRIANGLE_AREAS**2 @ (voxel_volume / spacings) ** 2))
    voxel_count, (major, minor, shortest) = _compute_principal_axes(padded, spacings)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    ratios = [minor / major, shortest / major] if major else [1.0, 1.0]
    diameters = compute_diameters(vertices, padded.shape, spacings).tolist()
    sizes = [volume, voxel_count * voxel_volume, area, area / volume]
    return [*sizes, sphericity, *diameters, major, minor, shortest, *ratios]


def _compute_shape_2d(region: Region, spacing: tuple[float, ...]) -> list[float]:
    from harmon.features.kernels.mesh import compute_diameters, count_cube_cases

    if 1 not in region.mask.shape:
        raise InputError(f"shape2D needs a region in one slice, and this one spans {region.mask.shape}. Use shape.")
    normal_axis = region.mask.shape.index(1)
    order = [normal_axis, *(axis for axis in range(3) if axis != normal_axis)]
    padded, spacings = np.ascontiguousarray(region.pad_mask().transpose(order)), np.array(spacing)[order]
    case_sums, vertices = count_cube_cases(padded.view(np.uint8))
    _, height, width = spacings.tolist()
    area_in_pixels, along_y, along_x, diagonals = (case_sums[:16, 3] @ SQUARE_TERMS).tolist()
    area = area_in_pixels * height * width
    perimeter = along_y * height + along_x * width + diagonals * math.hypot(height, width) / 2
    voxel_count, (major, minor, _) = _compute_principal_axes(padded, spacings)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    diameter = float(compute_diameters(vertices, padded.shape, spacings)[0])
    elongation = minor / major if major else 1.0
    sizes = [area, voxel_count * height * width, perimeter, perimeter / area]
    return [*sizes, sphericity, diameter, major, minor, elongation]


def _compute_principal_axes(padded: BoolArray, spacings: FloatArray) -> tuple[int, list[float]]:
    """Return the voxel count, and the axis lengths in descending order."""
    from harmon.features.kernels.mesh import compute_voxel_moments

    moments = compute_voxel_moments(padded.view(np.uint8)).astype(object)  # Python integers: the covariance is exact
    voxel_count, sums = moments[3, 3], moments[3, :3]
    covariance = ((voxel_count * moments[:3, :3] - np.outer(sums, sums)) / voxel_count**2).astype(float)
    variances = np.linalg.eigvalsh(covariance * np.outer(spacings, spacings))[::-1]
    variances[variances < 1e-14 * variances[0]] = 0  # rounding error in a planar or linear region
    return voxel_count, (4 * np.sqrt(variances)).tolist()


SHAPE_3D = ShapeFamily(
    """MeshVolume VoxelVolume SurfaceArea SurfaceVolumeRatio Sphericity Maximum2DDiameterSlice Maximum2DDiameterColumn
    Maximum2DDiameterRow Maximum3DDiameter MajorAxisLength MinorAxisLength LeastAxisLength Elongation Flatness""",
    _compute_shape_3d,
    substitute_in_2d="shape2D",
)
SHAPE_2D = ShapeFamily(
    """MeshSurface PixelSurface Perimeter PerimeterSurfaceRatio Sphericity MaximumDiameter MajorAxisLength
    MinorAxisLength Elongation""",
    _compute_shape_2d,
    is_default=False,
)
