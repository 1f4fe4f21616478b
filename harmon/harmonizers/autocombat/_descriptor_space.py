"""Encoding, scaling and imputation of acquisition descriptors, with parameters fitted on the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from harmon.core.arrays import BoolArray, Columns, FloatArray, IndexArray, StringArray
from harmon.core.errors import InputError, format_values
from harmon.core.state import StateField, StateSchema
from harmon.harmonizers._kernels import compute_site_moments
from harmon.harmonizers._metadata import get_column, to_labels, to_numbers
from harmon.harmonizers._record import StorableRecord
from harmon.harmonizers.autocombat._descriptor_names import normalize_descriptor
from harmon.statistics.missing_values import MAX_MISSING_FRACTION, flag_missing, is_text

_IMPUTATION_NEIGHBOUR_COUNT = 5
_ROUNDING_TOLERANCE = 1e-6  # Image headers store single-precision numbers.


@dataclass(frozen=True, eq=False)
class DescriptorEncoder(StorableRecord):
    """Z-scores a numeric descriptor, or one-hot encodes the levels that occur in at least ``min_size`` rows."""

    name: str
    levels: StringArray | None = None
    encoded_levels: StringArray | None = None
    mean: float | None = None
    scale: float | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None

    state_schema = StateSchema(
        {
            "name": "name",
            "levels": StateField("levels", optional=True),
            "indicated": StateField("encoded_levels", optional=True),
            "centre": StateField("mean", optional=True),
            "scale": StateField("scale", optional=True),
            "low": StateField("lower_bound", optional=True),
            "high": StateField("upper_bound", optional=True),
        }
    )

    @property
    def indicator_count(self) -> int:
        return 0 if self.encoded_levels is None else len(self.encoded_levels)

    def read_column(self, descriptors: Columns) -> NDArray[Any]:
        """Convert to the training type: in a single row, a missing category is NaN and a model named 750 a number."""
        column = get_column(descriptors, self.name, "descriptors")
        if self.levels is not None:
            return normalize_descriptor(self.name, to_labels(column))
        numbers = to_numbers(normalize_descriptor(self.name, column), f"descriptor {self.name!r}")
        return normalize_descriptor(self.name, numbers)

    def encode(self, column: NDArray[Any]) -> FloatArray:
        if self.levels is not None and self.indicator_count:
            return np.where(np.isin(column, self.levels)[:, None], column[:, None] == self.encoded_levels, np.nan)
        return (column[:, None] - self.mean) / self.scale if self.scale else np.zeros((len(column), 1))

    def flag_out_of_range(self, column: NDArray[Any]) -> BoolArray:
        if self.levels is not None:
            return ~np.isin(column, self.levels) & ~flag_missing(column)
        return (column < self.lower_bound) | (column > self.upper_bound)


@dataclass(frozen=True, eq=False)
class DescriptorSpace(StorableRecord):
    """The encoded training rows, before (``observed``) and after (``points``) imputation."""

    encoders: list[DescriptorEncoder]
    observed: FloatArray
    points: FloatArray
    max_distance: float
    """A row that is further than this from every training row is out of range."""

    state_schema = StateSchema(
        {
            "axes": DescriptorEncoder.as_list_field("encoders"),
            "observed": "observed",
            "points": "points",
            "reach": "max_distance",
        }
    )

    def encode(self, descriptors: Columns) -> FloatArray:
        observed = np.hstack([encoder.encode(encoder.read_column(descriptors)) for encoder in self.encoders])
        return _impute_points(observed, self.observed)

    def flag_out_of_range(self, descriptors: Columns) -> BoolArray:
        """Flag rows with an unseen category or combination, a number out of bounds, or no descriptor values."""
        columns = [encoder.read_column(descriptors) for encoder in self.encoders]
        flags = KDTree(self.points).query(self.encode(descriptors))[0] > self.max_distance
        for encoder, column in zip(self.encoders, columns, strict=True):
            flags |= encoder.flag_out_of_range(column)
        return flags | np.logical_and.reduce([flag_missing(column) for column in columns])

    def find_reference_batch(self, batches: IndexArray) -> int:
        """Return the first batch of minimum variance. The paper's minimum sum of squares favours the smallest batch."""
        counts, _, sums_of_squares = compute_site_moments(self.points, batches)
        return int((sums_of_squares / (counts - 1)).sum(axis=1).round(9).argmin())

    def compute_importance(self, batches: IndexArray) -> dict[str, float]:
        """Return the between-batch fraction of each descriptor's variance, in descending order."""
        axis_names = [encoder.name for encoder in self.encoders for _ in range(encoder.indicator_count or 1)]
        names, name_indices = np.unique(axis_names, return_inverse=True)
        within, total = (
            np.bincount(name_indices, compute_site_moments(self.observed, codes).sums_of_squares.sum(axis=0))
            for codes in (batches, np.zeros_like(batches))
        )
        fractions = np.divide(total - within, total, out=np.zeros_like(total), where=total > 0).clip(0, 1)
        return dict(sorted(zip(names.tolist(), fractions.tolist(), strict=True), key=lambda item: -item[1]))


def fit_descriptor_space(descriptors: Columns, min_size: int) -> DescriptorSpace:
    """``descriptors`` must be normalized."""
    encoders = [
        _fit_encoder(name, column[~flag_missing(column)], min_size)
        for name, column in sorted(descriptors.items())
        if flag_missing(column).mean() <= MAX_MISSING_FRACTION
    ]
    if not encoders:
        raise InputError(
            f"Every descriptor ({format_values(descriptors)}) is missing in over a quarter of the training rows. "
            "Supply the missing values, or name other acquisition columns."
        )
    observed = np.hstack([encoder.encode(descriptors[encoder.name]) for encoder in encoders])
    points = _impute_points(observed, observed)
    # A quantile, so that one outlier cannot inflate the limit. A single row has an infinite neighbour distance.
    neighbour_distances = np.nan_to_num(KDTree(points).query(points, k=2)[0][:, 1], posinf=0)
    return DescriptorSpace(encoders, observed, points, max(1.0, 1.5 * float(np.quantile(neighbour_distances, 0.99))))


def _fit_encoder(name: str, values: NDArray[Any], min_size: int) -> DescriptorEncoder:
    if is_text(values):
        levels, counts = np.unique(values, return_counts=True)
        return DescriptorEncoder(name, levels, encoded_levels=levels[counts >= min_size])
    low, high, mean = float(values.min()), float(values.max()), float(values.mean())
    magnitude = max(abs(low), abs(high))
    margin = max((high - low) / 4, magnitude / 100)
    scale = float(values.std()) if high - low > _ROUNDING_TOLERANCE * magnitude else 0.0
    return DescriptorEncoder(name, mean=mean, scale=scale, lower_bound=low - margin, upper_bound=high + margin)


def _impute_points(points: FloatArray, training_points: FloatArray) -> FloatArray:
    """Impute the median of the nearest training rows. The column mean would form a spurious cluster."""
    imputed, is_present = points.copy(), ~np.isnan(training_points)
    for row in np.flatnonzero(np.isnan(points).any(axis=1)):
        is_missing = np.isnan(points[row])
        squared_distances = np.nansum((training_points[:, ~is_missing] - points[row, ~is_missing]) ** 2, axis=1)
        overlaps = is_present[:, ~is_missing].sum(axis=1)
        distances = np.divide(squared_distances, overlaps, out=np.full(len(overlaps), np.inf), where=overlaps > 0)
        order = np.argsort(distances, kind="stable")
        for axis in np.flatnonzero(is_missing):
            neighbours = order[is_present[order, axis]][: _IMPUTATION_NEIGHBOUR_COUNT if overlaps.any() else None]
            imputed[row, axis] = np.median(training_points[neighbours, axis])
    return imputed
