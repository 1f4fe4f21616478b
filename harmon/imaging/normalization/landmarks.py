"""Normalizations that match quantiles to a template, which is fitted on the quantiles of the training scans (rows)."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError
from harmon.imaging.normalization.sample import IntensitySample

_NYUL_PROBABILITIES = np.array([1, *range(10, 100, 10), 99]) / 100
_HISTOGRAM_PROBABILITIES = np.linspace(0, 1, 1001)


def _validate_landmarks(landmarks: FloatArray) -> FloatArray:
    if landmarks[0] == landmarks[-1]:
        raise InputError(f"nearly all its intensities are {landmarks[0]:g}. Check the scan and its masks.")
    return landmarks


def summarize_nyul(sample: IntensitySample) -> FloatArray:
    return _validate_landmarks(sample.compute_quantiles(_NYUL_PROBABILITIES))


def fit_nyul_scale(landmarks: FloatArray) -> FloatArray:
    """Return the mean of the landmarks, after rescaling each scan's to the range 1 to 100 (Nyul et al. 2000)."""
    return 1 + 99 * np.mean((landmarks - landmarks[:, :1]) / np.ptp(landmarks, axis=1, keepdims=True), axis=0)


def summarize_histogram(sample: IntensitySample) -> FloatArray:
    return _validate_landmarks(sample.compute_quantiles(_HISTOGRAM_PROBABILITIES))


def average_histograms(quantiles: FloatArray) -> FloatArray:
    return quantiles.mean(axis=0)


def select_typical_histogram(quantiles: FloatArray) -> FloatArray:
    """Return the row of `quantiles` that is nearest to the median row."""
    distances = np.abs(quantiles - np.median(quantiles, axis=0)).sum(axis=1)
    return quantiles[np.isclose(distances, distances.min(), rtol=1e-9, atol=0).argmax()]
