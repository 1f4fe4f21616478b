from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.neural_network import MLPClassifier

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.state import StateSchema
from harmon.modeling.models._base import Model
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import PositiveFloat, compute_balanced_weights


class PerceptronModel(Model):
    """A neural network with one hidden layer, fitted by L-BFGS, which suits few rows."""

    description = "a neural network with one hidden layer"
    state_schema = StateSchema({"centre_": "means_", "weights_": "weights_", "intercepts_": "intercepts_"})
    is_slow = True
    space: ClassVar[SearchSpace] = {
        "hidden_units": Range(low=4, high=32, log=True),
        "alpha": Range(low=0.03, high=10.0, log=True),
    }

    def __init__(self, hidden_units: Annotated[int, Field(ge=1, le=4096)] = 16, alpha: PositiveFloat = 1.0) -> None:
        self.hidden_units = hidden_units
        self.alpha = alpha

    def fit(self, X: FloatArray, y: BoolArray, seed: int = 0) -> Self:
        self.means_ = X.mean(axis=0)
        estimator = MLPClassifier(
            (self.hidden_units,), solver="lbfgs", alpha=self.alpha, max_iter=100, random_state=seed
        )
        estimator.fit(X - self.means_, y, sample_weight=compute_balanced_weights(y))
        self.weights_, self.intercepts_ = estimator.coefs_, estimator.intercepts_
        return self

    def decision_function(self, X: FloatArray) -> FloatArray:
        hidden = np.maximum((X - self.means_) @ self.weights_[0] + self.intercepts_[0], 0)
        return (hidden @ self.weights_[1] + self.intercepts_[1])[:, 0]
