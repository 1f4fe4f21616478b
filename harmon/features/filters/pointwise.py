"""Intensity transforms, each scaled so that it maps `peak` to `peak`."""

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.features.filters.base import PointwiseFilter


class Square(PointwiseFilter):
    column_prefix = "square"
    pyradiomics_name = "Square"

    def transform(self, values: FloatArray, peak: float) -> FloatArray:
        return (1 / np.sqrt(peak) * values) ** 2


class SquareRoot(PointwiseFilter):
    column_prefix = "squareroot"
    pyradiomics_name = "SquareRoot"

    def transform(self, values: FloatArray, peak: float) -> FloatArray:
        return np.sign(values) * np.sqrt(np.abs(values) * peak)


class Logarithm(PointwiseFilter):
    column_prefix = "logarithm"
    pyradiomics_name = "Logarithm"

    def transform(self, values: FloatArray, peak: float) -> FloatArray:
        return np.sign(values) * np.log(np.abs(values) + 1) * (peak / np.log(peak + 1))


class Exponential(PointwiseFilter):
    column_prefix = "exponential"
    pyradiomics_name = "Exponential"

    def transform(self, values: FloatArray, peak: float) -> FloatArray:
        return np.exp(np.log(peak) / peak * values)
