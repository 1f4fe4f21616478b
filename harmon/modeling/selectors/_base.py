from abc import abstractmethod
from typing import Self

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.state import StateSchema
from harmon.modeling.supervised import SupervisedStep
from harmon.outcomes import Outcome


class Selector(SupervisedStep):
    """Selects at least one column."""

    state_schema = StateSchema({"columns_": "columns_"})

    @abstractmethod
    def _select_columns(self, X: FloatArray, outcome: Outcome, seed: int) -> IndexArray: ...

    def fit(self, X: FloatArray, outcome: Outcome, seed: int = 0) -> Self:
        self.columns_ = np.sort(self._select_columns(X, outcome, seed))
        return self

    def transform(self, X: FloatArray) -> FloatArray:
        # Returning the same object, where possible, lets models reuse their memoized results.
        return X if len(self.columns_) == X.shape[1] else X[:, self.columns_]


class IdentitySelector(Selector):
    """No selection."""

    def _select_columns(self, X: FloatArray, outcome: Outcome, seed: int) -> IndexArray:
        return np.arange(X.shape[1])
