"""Heads on the MNI152 anatomy, each with one tumour. Intensities are those of a T1, with white matter at 1."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from harmon.core.arrays import BoolArray, FloatArray
from harmon.imaging.atlas import load_mni152, load_mni152_brain
from harmon.imaging.resampling import downsample_volume, invert_transform, resample_volume, transform_points
from harmon.imaging.volume import Grid, Volume

_TEMPLATE_MM = 2.5
_SKULL_MM, _SCALP_MM = 6, 12
_RADIUS_MM = (17, 24)


@dataclass(frozen=True, eq=False)
class SimulatedHead:
    tissue: NDArray[np.float32]
    brain: BoolArray
    tumour: BoolArray


@lru_cache(maxsize=1)
def _load_template() -> tuple[Volume, Volume, FloatArray]:
    """Return the head, its brain mask, and the points that are deep enough to be a tumour's centre."""
    coarse = downsample_volume(load_mni152(), _TEMPLATE_MM)
    grid = coarse.grid.make_subgrid([0, 0, -6], np.add(coarse.grid.size, [0, 0, 12]))
    t1, brain = (resample_volume(volume, grid, "nearest").voxels for volume in (coarse, load_mni152_brain()))
    height, depth = (ndimage.distance_transform_edt(side, _TEMPLATE_MM) for side in (~brain, brain))
    tissue = np.select(
        [brain, height <= _SKULL_MM, height <= _SCALP_MM], [(t1 / np.percentile(t1[brain], 85)) ** 1.5, 0.12, 0.9]
    )
    tumour_centres = Volume(depth > _RADIUS_MM[1] + 4, grid).get_points()
    return (
        Volume(tissue.astype(np.float32), grid),
        Volume(brain, grid),
        tumour_centres[np.abs(tumour_centres[:, 0]) > 18],
    )


def simulate_head(grid: Grid, heterogeneity: float, rng: np.random.Generator) -> SimulatedHead:
    """Size and pose are random. `heterogeneity`, in standard deviations, affects only the tumour's texture."""
    template, brain, tumour_centres = _load_template()
    to_template = np.eye(4)
    to_template[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.04, 3)).as_matrix() * rng.uniform(1.02, 1.14, 3)
    to_template[:3, 3] = rng.normal(0, 2, 3)
    tissue = resample_volume(template, grid, "linear", to_template).voxels
    brain_mask = resample_volume(brain, grid, "nearest", to_template).voxels
    centre = grid.to_indices(transform_points(np.asarray(rng.choice(tumour_centres)), invert_transform(to_template)))
    radii = rng.uniform(*_RADIUS_MM, 3) / grid.spacing
    axes = np.ogrid[tuple(map(slice, grid.shape))][::-1]
    distance = np.sqrt(
        sum(((axis - origin) / radius) ** 2 for axis, origin, radius in zip(axes, centre, radii, strict=True))
    )
    distance += 0.06 * _generate_smooth_noise(grid, 7, rng)
    # The lesion extends beyond its mask, so that the mask contains no normal brain texture.
    blend = np.clip((1.35 - distance) / 0.2, 0, 1) * brain_mask
    texture = _generate_smooth_noise(grid, 2.2 * np.exp(-0.08 * heterogeneity), rng)
    lesion = rng.normal(0.62, 0.015) * np.exp(0.11 * np.exp(0.08 * heterogeneity) * texture)
    return SimulatedHead(
        (tissue + blend * (lesion - tissue)).astype(np.float32), brain_mask, (distance < 1) & brain_mask
    )


def _generate_smooth_noise(grid: Grid, sigma_mm: float, rng: np.random.Generator) -> NDArray[np.float32]:
    white_noise = rng.standard_normal(grid.shape, np.float32)
    noise = ndimage.gaussian_filter(white_noise, sigma_mm / grid.spacing[::-1], truncate=3)
    return noise / noise.std()
