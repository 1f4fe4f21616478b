"""Normalizations by summary statistics."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.imaging.normalization.mapping import make_affine_statistics
from harmon.imaging.normalization.sample import IntensitySample


def summarize_zscore(sample: IntensitySample) -> FloatArray:
    return make_affine_statistics(sample.sorted_values.mean(), sample.sorted_values.std(), "the standard deviation")


def summarize_minmax(sample: IntensitySample) -> FloatArray:
    low, high = sample.sorted_values[[0, -1]]
    return make_affine_statistics(low, high - low, "the range")


def summarize_reference_tissue(sample: IntensitySample) -> FloatArray:
    assert sample.get_reference_values
    mean = float(sample.get_reference_values().mean(dtype=np.float64))
    return make_affine_statistics(0, mean, "the reference tissue's mean")
