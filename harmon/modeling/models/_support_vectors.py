from typing import ClassVar, Literal, Self

import numpy as np
from sklearn.svm import SVC

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.memo import memoize
from harmon.core.state import StateSchema
from harmon.modeling.models._base import Model
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import PositiveFloat, compute_balanced_weights


@memoize
def _compute_gram_and_variance(X: FloatArray) -> tuple[FloatArray, float]:
    return X @ X.T, X.var(axis=0).sum()


class SupportVectorModel(Model):
    """A support vector machine. The RBF kernel's gamma is ``gamma_factor`` over the features' summed variance."""

    description = "a support vector machine"
    state_schema = StateSchema(
        {"gamma_": "gamma_", "vectors_": "vectors_", "weights_": "weights_", "intercept_": "intercept_"}
    )
    space: ClassVar[SearchSpace] = {
        "C": Range(low=0.1, high=100.0, log=True),
        "gamma_factor": Range(low=0.01, high=2.0, log=True),
    }

    def __init__(
        self, C: PositiveFloat = 1.0, gamma_factor: PositiveFloat = 0.5, kernel: Literal["rbf", "linear"] = "rbf"
    ) -> None:
        self.C = C
        self.gamma_factor = gamma_factor
        self.kernel = kernel

    def fit(self, X: FloatArray, y: BoolArray, seed: int = 0) -> Self:
        products, variance = _compute_gram_and_variance(X)
        self.gamma_ = self.gamma_factor / (variance or 1.0)
        estimator = SVC(C=self.C, kernel="precomputed")
        estimator.fit(self._compute_kernel(X, X, products), y, sample_weight=compute_balanced_weights(y))
        self.vectors_ = X[estimator.support_]
        self.weights_ = estimator.dual_coef_[0]
        self.intercept_ = estimator.intercept_[0]
        return self

    def decision_function(self, X: FloatArray) -> FloatArray:
        return self._compute_kernel(X, self.vectors_, X @ self.vectors_.T) @ self.weights_ + self.intercept_

    def _compute_kernel(self, left: FloatArray, right: FloatArray, products: FloatArray) -> FloatArray:
        if self.kernel == "linear":
            return products
        return np.exp(self.gamma_ * (2 * products - np.vecdot(left, left)[:, None] - np.vecdot(right, right)))
