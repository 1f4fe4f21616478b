from typing import ClassVar

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.modeling.models import LassoModel, get_models
from harmon.modeling.selectors._base import Selector
from harmon.modeling.selectors._univariate import rank_by_relevance
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import Proportion
from harmon.outcomes import Outcome


class LassoSelector(Selector):
    """The features that a logistic or Cox lasso uses. A ``penalty`` of 1 is the smallest that removes all."""

    description = "the features that a lasso keeps"
    outcome_types = ("binary", "multiclass", "survival")
    space: ClassVar[SearchSpace] = {"penalty": Range(low=0.03, high=0.8, log=True)}

    def __init__(self, penalty: Proportion = 0.3) -> None:
        self.penalty = penalty

    def _select_columns(self, X: FloatArray, outcome: Outcome, seed: int) -> IndexArray:
        lasso = next(model for model in get_models(outcome.kind).values() if issubclass(model, LassoModel))
        weights = [lasso.compute_lasso_weights(X, component.target, self.penalty) for component in outcome.components]
        selected = np.flatnonzero(np.any(weights, axis=0))
        return selected if len(selected) else rank_by_relevance(X, outcome)[:1]
