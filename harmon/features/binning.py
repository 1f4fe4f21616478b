"""Discretization of intensities to grey levels, with PyRadiomics' bin edges."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harmon.core.arrays import IndexArray
from harmon.features.kernels.intensity import assign_levels
from harmon.features.settings import DEFAULT_BIN_COUNT, MAX_LEVELS, FeatureSettings


class Discretization(NamedTuple):
    voxel_levels: NDArray[np.uint16]
    """Starting at 1, in the region's voxel order."""
    histogram: IndexArray
    """Voxel counts by level, up to the highest level that occurs."""


class BinWidthError(Exception):
    """`bin_width` gives too few or too many grey levels."""


def discretize(values: NDArray[Any], low: Any, high: Any, settings: FeatureSettings) -> Discretization:
    """`low` and `high` are the range of `values`, in its dtype, which determines the rounding of the edges."""
    count, width = settings.bin_count, settings.bin_width
    if low == high:
        level = count // 2 + 1 if count else 1
        voxel_levels = np.full(values.size, level, dtype=np.uint16)
        return Discretization(voxel_levels, np.bincount(voxel_levels))
    if count:
        edges = np.arange(count, dtype=values.dtype) * ((high - low) / count) + low
    else:
        assert width is not None
        edges = _compute_width_edges(low, high, width)
    return Discretization(*assign_levels(values.astype(np.float64, copy=False), edges.astype(np.float64, copy=False)))


def _compute_width_edges(low: Any, high: Any, width: float) -> NDArray[Any]:
    start = low - low % width
    if float(high - start) / width >= MAX_LEVELS:
        raise BinWidthError(f"{float(high - start) // width + 1:,.0f} grey levels, over the limit of {MAX_LEVELS:,}")
    edges = np.arange(start, high + 2 * width, width)
    edges = edges[edges <= high][:MAX_LEVELS]
    if len(edges) < 2:
        raise BinWidthError("one grey level, and so no texture")
    return edges


def suggest_bin_width(spans: Iterable[float]) -> str:
    """Return a hint with a `bin_width` that is valid for every intensity range in `spans`."""
    spans = [span for span in spans if span > 0]
    width = max(min(spans) / DEFAULT_BIN_COUNT, 2 * max(spans) / MAX_LEVELS)
    width = round(width, 1 - math.floor(math.log10(width)))
    if width >= min(spans):
        return f"No single bin_width is valid for all these filters: use bin_count: {DEFAULT_BIN_COUNT}."
    return f"Use bin_width: {width:g}, or bin_count: {DEFAULT_BIN_COUNT}."
