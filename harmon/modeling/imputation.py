"""Median imputation of missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.state import StateSchema
from harmon.statistics.missing_values import MAX_MISSING_FRACTION


@dataclass(frozen=True, eq=False)
class Imputer:
    """Drops the columns that are missing in too many training rows, and imputes the others' training medians."""

    retained_indices: IndexArray
    medians: FloatArray

    state_schema = StateSchema({"kept": "retained_indices", "medians": "medians"})

    @classmethod
    def fit(cls, X: FloatArray) -> Self:
        present_counts = len(X) - np.isnan(X).sum(axis=0)
        retained_indices = np.flatnonzero(len(X) - present_counts <= MAX_MISSING_FRACTION * len(X))
        # NaN sorts last, and one sort is many times faster than nanmedian.
        ordered, counts = np.sort(X.T[retained_indices], axis=1), present_counts[retained_indices]
        columns = np.arange(len(retained_indices))
        return cls(retained_indices, ordered[columns, (counts - 1) // 2] / 2 + ordered[columns, counts // 2] / 2)

    def transform(self, X: FloatArray) -> FloatArray:
        imputed = X.take(self.retained_indices, axis=1)
        np.copyto(imputed, self.medians, where=np.isnan(imputed))
        return imputed
