"""Estimators whose settings and learned attributes can be stored as arrays and JSON."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from harmon.core.archive import State
from harmon.core.state import StateSchema


class StorableEstimator(BaseEstimator):
    state_schema: ClassVar[StateSchema] = StateSchema({})
    """The learned attributes, by stored key."""

    def to_state(self) -> dict[str, Any]:
        return {"settings": self.get_params(deep=False), "learned": self.state_schema.encode(self)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        estimator = cls(**state["settings"])
        for attribute, value in cls.state_schema.decode(state["learned"]).items():
            setattr(estimator, attribute, value)
        return estimator
