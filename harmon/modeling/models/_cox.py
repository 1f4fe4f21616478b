from typing import ClassVar, Self

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.core.state import StateSchema
from harmon.modeling.models._base import LassoModel
from harmon.modeling.models._reweighting import LocalLoss, fit_elastic_net
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import Proportion
from harmon.outcomes.survival import SurvivalOutcome


class CoxModel(LassoModel):
    """Cox regression with an elastic-net penalty. A ``penalty`` of 1 is the smallest that removes every feature.

    Tied times are handled by Breslow's method.
    """

    description = "elastic-net Cox regression"
    outcome_types = ("survival",)
    state_schema = StateSchema({"alpha_": "alpha_", "weights_": "weights_", "intercept_": "intercept_"})
    space: ClassVar[SearchSpace] = {
        "penalty": Range(low=0.03, high=0.8, log=True),
        "l1_ratio": Range(low=0.05, high=0.9),
    }

    def __init__(self, penalty: Proportion = 0.2, l1_ratio: Proportion = 0.3) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio

    def fit(self, X: FloatArray, y: FloatArray, seed: int = 0) -> Self:
        outcome = SurvivalOutcome(y.copy())
        self.alpha_ = self.penalty * (np.abs(outcome.responses[:, 0] @ X).max() or 1.0) / (len(X) * self.l1_ratio)

        def compute_loss(scores: FloatArray) -> LocalLoss:
            expected, log_likelihood = outcome.compute_expected_events(scores)
            return LocalLoss(-log_likelihood, outcome.events - expected, expected)

        self.weights_ = fit_elastic_net(X, compute_loss, self.alpha_, self.l1_ratio)[0]
        self.intercept_ = float(-X.mean(axis=0) @ self.weights_)
        return self

    @classmethod
    def compute_lasso_weights(cls, X: FloatArray, y: FloatArray, penalty: float) -> FloatArray:
        return cls(penalty, l1_ratio=1.0).fit(X, y).weights_
