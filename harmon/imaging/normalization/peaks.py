"""Normalizations by the white-matter peak: KDE (Reinhold et al. 2019) and WhiteStripe (Shinohara et al. 2014)."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError
from harmon.imaging.normalization.mapping import make_affine_statistics
from harmon.imaging.normalization.sample import IntensitySample

_POINT_COUNT = 2048
_HALF_WIDTH = 0.05  # of the WhiteStripe, as a fraction of the voxels
_MIN_HEIGHT = 0.2  # relative to the tallest peak; excludes the peaks of vessels and enhancing tumour
_MIN_PROMINENCE = 0.01  # relative to the tallest peak; excludes local maxima from noise


def _find_white_matter_peak(sample: IntensitySample) -> float:
    """Return the intensity of the brightest density peak on T1, the darkest on PD, and otherwise the tallest."""
    from scipy.signal import find_peaks  # slow to import, and the settings load this module

    low, high = sample.compute_quantiles([0.001, 0.96 if sample.contrast == "t1" else 0.99])
    if not high > max(low, 0):
        raise InputError("its intensities have no positive peak. Check the scan and its brain mask.")
    bandwidth = high / 80
    # The density extends beyond the quantile range, since truncation would create a false peak at the boundary.
    centres, density = _fit_density(sample, low - 4 * bandwidth, high + 4 * bandwidth, bandwidth)
    peaks, _ = find_peaks(density, _MIN_HEIGHT * density.max(), prominence=_MIN_PROMINENCE * density.max())
    peaks = peaks[(centres[peaks] > low - bandwidth) & (centres[peaks] < high + bandwidth)]
    if not peaks.size:
        raise InputError("its intensities have no white-matter peak. Check the scan and its brain mask.")
    peak_indices: dict[str | None, int] = {"t1": -1, "pd": 0}
    return float(centres[peaks[peak_indices.get(sample.contrast, int(density[peaks].argmax()))]])


def _fit_density(sample: IntensitySample, start: float, stop: float, bandwidth: float) -> tuple[FloatArray, FloatArray]:
    """Return an unnormalized Gaussian kernel density and its grid, using linear binning."""
    points, step = np.linspace(start, stop, _POINT_COUNT + 2, retstep=True)
    counts_below = np.searchsorted(sample.sorted_values, points)
    counts = np.diff(points * counts_below - sample.sum_lowest_values(counts_below), 2) / step
    kernel = np.exp(-0.5 * (np.arange(1 - _POINT_COUNT, _POINT_COUNT) * step / bandwidth) ** 2)
    return points[1:-1], np.convolve(counts, kernel, "valid")


def summarize_kde(sample: IntensitySample) -> FloatArray:
    return make_affine_statistics(0, _find_white_matter_peak(sample), "the white-matter peak")


def summarize_whitestripe(sample: IntensitySample) -> FloatArray:
    sorted_values = sample.sorted_values
    peak_rank = np.searchsorted(sorted_values, _find_white_matter_peak(sample)) / len(sorted_values)
    low, high = sample.compute_quantiles(np.clip([peak_rank - _HALF_WIDTH, peak_rank + _HALF_WIDTH], 0, 1))
    stripe = sorted_values[np.searchsorted(sorted_values, low, "right") : np.searchsorted(sorted_values, high)]
    if not stripe.size or stripe[0] == stripe[-1]:
        raise InputError("has too few grey levels for WhiteStripe: the stripe is empty or constant. Use kde or zscore.")
    return make_affine_statistics(stripe.mean(), stripe.std(), "the stripe's standard deviation")
