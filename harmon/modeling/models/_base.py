from abc import abstractmethod
from typing import Any, ClassVar, Self

from harmon.core.arrays import FloatArray
from harmon.core.state import StateSchema
from harmon.modeling.supervised import SupervisedStep


class Model(SupervisedStep):
    """By default a binary classifier, which must give both classes the same total weight."""

    outcome_types: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    is_slow: ClassVar[bool] = False
    """Whether tuning takes several times as long as a linear model's."""

    @abstractmethod
    def fit(self, X: FloatArray, y: Any, seed: int = 0) -> Self:
        """``y`` is an outcome's target."""

    @abstractmethod
    def decision_function(self, X: FloatArray) -> FloatArray:
        """Return one uncalibrated score per row, higher for the positive class or an earlier event."""


class LinearModel(Model):
    weights_: FloatArray
    intercept_: float

    state_schema = StateSchema({"weights_": "weights_", "intercept_": "intercept_"})

    def decision_function(self, X: FloatArray) -> FloatArray:
        return X @ self.weights_ + self.intercept_


class LassoModel(LinearModel):
    """The model that the lasso selector fits for its outcome types."""

    @classmethod
    @abstractmethod
    def compute_lasso_weights(cls, X: FloatArray, y: Any, penalty: float) -> FloatArray:
        """``penalty`` is relative to the smallest L1 penalty that sets all weights to zero."""
