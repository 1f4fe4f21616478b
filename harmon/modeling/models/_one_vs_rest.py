from typing import Any, Self

import numpy as np
from sklearn.base import clone

from harmon.core.archive import State
from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.memo import memoize
from harmon.modeling.models._base import Model
from harmon.outcomes import Outcome
from harmon.outcomes.multiclass import MulticlassOutcome


@memoize
def _binarize_target(y: IndexArray) -> list[Outcome]:
    """Return the same objects in every trial, so that the models' memoized results are reused."""
    return MulticlassOutcome(y.copy(), int(y.max()) + 1).components


class OneVsRestModel:
    """Extends a binary model to several classes, with one clone and one column of scores per class."""

    def __init__(self, model: Model) -> None:
        self._models = [model]

    def fit(self, X: FloatArray, y: IndexArray, seed: int = 0) -> Self:
        self._models = [clone(self._models[0]).fit(X, binary.target, seed) for binary in _binarize_target(y)]
        return self

    def decision_function(self, X: FloatArray) -> FloatArray:
        return np.column_stack([model.decision_function(X) for model in self._models])

    def to_state(self) -> dict[str, Any]:
        return {"classes": [model.to_state() for model in self._models]}

    def from_state(self, state: State) -> Self:
        self._models = [self._models[0].from_state(class_state) for class_state in state["classes"]]
        return self
