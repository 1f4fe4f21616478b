"""Linear registration by mutual information, with validation of the result."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError
from harmon.imaging.foreground import compute_body_mask
from harmon.imaging.itk import to_itk, use_single_thread
from harmon.imaging.resampling import change_spacing, downsample_volume, resample_volume, transform_points
from harmon.imaging.volume import Volume, find_bounding_box

_WORKING_MM = 2
_SHRINK_FACTORS = (4, 2, 1)
_SMOOTHING_MM = (4, 2, 0)
_SAMPLE_COUNT = 12_000
_HINT = "Check that the scan shows the same anatomy and that its orientation is right."
_HEAD_HEIGHT_MM = 130
_SCALE_RANGE = (0.65, 1.35)
_MIN_OVERLAP = 0.5
_SHIFT_MM = 6
_MIN_PEAK_RATIO = 1.4  # on real heads, correct results scored 1.57 to 2.5 and incorrect ones up to 1.27


def register_to_sequence(moving: Volume, fixed: Volume) -> FloatArray:
    """Return the rigid transform from points of `fixed` to points of `moving`, two scans of one patient."""
    moving, fixed = _prepare_volume(moving), _prepare_volume(fixed)
    fixed_body, moving_body = (replace(volume, voxels=compute_body_mask(volume.voxels)) for volume in (fixed, moving))
    with suppress(InputError):
        return _fit_transform(moving, fixed, fixed_body, np.zeros(3), affine=False)
    translation = moving_body.get_points().mean(axis=0) - fixed_body.get_points().mean(axis=0)
    return _fit_transform(moving, fixed, fixed_body, translation, affine=False)


def register_to_atlas(moving: Volume, atlas: Volume) -> FloatArray:
    """Return the affine transform from points of `atlas` to points of `moving`, a head or brain."""
    moving, atlas = _prepare_volume(moving), _prepare_volume(atlas)
    head_points = replace(moving, voxels=compute_body_mask(moving.voxels)).get_points()
    # Neck and shoulders would bias the centroid.
    centre = head_points[head_points[:, 2] > np.percentile(head_points[:, 2], 99.5) - _HEAD_HEIGHT_MM].mean(axis=0)

    def register_at_scale(scale: float) -> FloatArray:
        grid = replace(atlas.grid, spacing=atlas.grid.spacing * scale, origin=atlas.grid.origin * scale)
        brain = Volume(atlas.voxels > 0.1 * atlas.voxels.max(), grid)
        translation = centre - brain.get_points().mean(axis=0)
        transform = _fit_transform(moving, Volume(atlas.voxels, grid), brain, translation, affine=True)
        return transform * [scale, scale, scale, 1]

    with suppress(InputError):
        return register_at_scale(1)
    return register_at_scale(0.85)  # in a small head, a full-size template converges on the scalp


def _prepare_volume(volume: Volume) -> Volume:
    """Clip bright outliers and resample isotropically: thick slices would leave too few at the coarse levels."""
    isotropic_grid = change_spacing(volume.grid, max(_WORKING_MM, volume.grid.spacing.min()))
    voxels = resample_volume(downsample_volume(volume, _WORKING_MM), isotropic_grid, "linear", extend=True).voxels
    upper_limit = np.percentile(voxels[voxels > voxels.min()], 99.5)
    return Volume(np.minimum(voxels, upper_limit, dtype=np.float32), isotropic_grid)


def _fit_transform(moving: Volume, fixed: Volume, mask: Volume, shift: FloatArray, *, affine: bool) -> FloatArray:
    # Dilation includes the body's outline in the metric.
    dilated_mask = replace(mask, voxels=ndimage.binary_dilation(mask.voxels, iterations=2))
    estimate: sitk.Euler3DTransform | sitk.AffineTransform = sitk.Euler3DTransform()
    estimate.SetCenter(mask.get_points().mean(axis=0).tolist())
    estimate.SetTranslation(shift.tolist())
    _optimize_transform(estimate, moving, fixed, dilated_mask)
    if affine:
        estimate = sitk.AffineTransform(estimate.GetMatrix(), estimate.GetTranslation(), estimate.GetCenter())
        _optimize_transform(estimate, moving, fixed, dilated_mask)
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = np.reshape(estimate.GetMatrix(), (3, 3)), estimate.TransformPoint((0, 0, 0))
    _validate_transform(transform, moving, fixed, mask)
    return transform


@use_single_thread()
def _optimize_transform(transform: sitk.Transform, moving: Volume, fixed: Volume, mask: Volume) -> None:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(to_itk(mask))
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricSamplingStrategy(method.REGULAR)
    fractions = np.minimum(_SAMPLE_COUNT * np.power(_SHRINK_FACTORS, 3) / np.count_nonzero(mask.voxels), 1)
    method.SetMetricSamplingPercentagePerLevel(fractions.tolist(), seed=1)
    method.SetShrinkFactorsPerLevel(_SHRINK_FACTORS)
    method.SetSmoothingSigmasPerLevel(_SMOOTHING_MM)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.02, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(to_itk(fixed.crop(find_bounding_box(mask.voxels))), to_itk(moving))
    except RuntimeError as error:
        raise InputError(f"registration failed: the images do not overlap, or have under 4 slices. {_HINT}") from error


def _validate_transform(transform: FloatArray, moving: Volume, fixed: Volume, mask: Volume) -> None:
    """Check scale, overlap and peak ratio: a small shift reduces mutual information only at a correct alignment."""
    scales = np.linalg.svd(transform[:3, :3], compute_uv=False)
    if scales.min() < _SCALE_RANGE[0] or scales.max() > _SCALE_RANGE[1]:
        raise InputError(f"registration failed: it scales by {scales.min():.2f} to {scales.max():.2f}. {_HINT}")
    eroded_mask = replace(mask, voxels=ndimage.binary_erosion(mask.voxels, np.ones((1, 3, 3)), 3))
    stride = max(int(eroded_mask.voxels.sum()) // 30_000, 1)
    points = transform_points(eroded_mask.get_points()[::stride], transform)
    values = fixed.voxels[eroded_mask.voxels][::stride]
    covered = moving.grid.contains_points(points)
    if covered.sum() <= _MIN_OVERLAP * min(covered.size, _count_body_voxels(moving, fixed) / stride):
        raise InputError(f"registration failed: the images hardly overlap. {_HINT}")
    shifts = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) * _SHIFT_MM
    samples = (_interpolate_values(moving, points[covered] + shift) for shift in shifts)
    information, *shifted_information = (_compute_mutual_information(values[covered], sample) for sample in samples)
    peak_ratio = information / max(float(np.mean(shifted_information)), 1e-3)
    if peak_ratio < _MIN_PEAK_RATIO:
        raise InputError(
            f"registration failed: mutual information is only {peak_ratio:.2f} times that at a {_SHIFT_MM} mm shift, "
            f"and the minimum is {_MIN_PEAK_RATIO}. {_HINT}"
        )


def _count_body_voxels(moving: Volume, fixed: Volume) -> float:
    """Return the body's volume in `moving`, which may be a slab, in voxels of `fixed`."""
    return int(compute_body_mask(moving.voxels).sum()) * moving.grid.voxel_ml / fixed.grid.voxel_ml


def _interpolate_values(volume: Volume, points: FloatArray) -> FloatArray:
    return ndimage.map_coordinates(volume.voxels, volume.grid.to_indices(points).T[::-1], order=1, mode="nearest")


def _compute_mutual_information(first: FloatArray, second: FloatArray) -> float:
    """In nats."""
    joint = np.histogram2d(first, second, 16)[0] / len(first)
    independent = joint.sum(axis=0) * joint.sum(axis=1)[:, None]
    return float(np.sum(joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0])))
