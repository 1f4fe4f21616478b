"""The intensities that a normalization takes its statistics from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harmon.core.arrays import FloatArray, IndexArray

CONTRASTS = {"t1": "t1", "t1c": "t1", "t2": "t2", "flair": "flair", "pd": "pd"}
_BIN_COUNT = 4096


def get_contrast(sequence: str) -> str | None:
    return CONTRASTS.get(sequence.casefold())


def find_t1_sequence(sequences: Iterable[str]) -> str | None:
    """Return the sequence with the best white-matter contrast: t1, or else t1c."""
    return min((name for name in sequences if get_contrast(name) == "t1"), key=len, default=None)


@dataclass(frozen=True, eq=False)
class IntensitySample:
    values: NDArray[Any]
    contrast: str | None = None
    get_reference_values: Callable[[], NDArray[Any]] | None = None
    """Returns the scan's values in the reference mask."""
    pair_with_t1: Callable[[], tuple[NDArray[Any], NDArray[Any], IntensitySample]] | None = None
    """Returns this scan's and the T1's values at the same points, and the T1's sample."""

    @cached_property
    def sorted_values(self) -> FloatArray:
        return np.sort(self.values).astype(np.float64)

    def sum_lowest_values(self, counts: IndexArray) -> FloatArray:
        starts = np.unique(np.append(0, counts[counts < len(self.sorted_values)]))
        totals = np.cumulative_sum(np.add.reduceat(self.sorted_values, starts), include_initial=True)
        return totals[np.searchsorted(starts, counts)]

    def compute_quantiles(self, probabilities: ArrayLike) -> FloatArray:
        """Equivalent to numpy.quantile, without another pass over the values."""
        ranks = np.asarray(probabilities) * (len(self.sorted_values) - 1)
        low, high = self.sorted_values[np.floor(ranks).astype(int)], self.sorted_values[np.ceil(ranks).astype(int)]
        return low + (high - low) * (ranks % 1)

    @cached_property
    def bins(self) -> tuple[FloatArray, FloatArray]:
        """Means and fractions of equal-frequency bins, which approximate the values well even with outliers."""
        count = len(self.sorted_values)
        edges = np.linspace(0, count, min(_BIN_COUNT, count) + 1).round().astype(int)
        return np.add.reduceat(self.sorted_values, edges[:-1]) / np.diff(edges), np.diff(edges) / count
