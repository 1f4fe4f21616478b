from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.neighbors import NearestNeighbors

from harmon.core.arrays import BoolArray, FloatArray, IndexArray
from harmon.core.memo import memoize
from harmon.core.state import StateSchema
from harmon.modeling.models._base import Model
from harmon.modeling.spaces import Range, SearchSpace

_MAX_NEIGHBOURS = 40


@memoize
def _find_neighbours(rows: FloatArray, X: FloatArray, count: int) -> tuple[FloatArray, IndexArray]:
    return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(rows).kneighbors(X)


class NearestNeighboursModel(Model):
    """The fraction of positives among the nearest training rows. The fitted model stores their scaled features."""

    description = "nearest neighbours"
    state_schema = StateSchema({"rows_": "rows_", "votes_": "targets_"})
    space: ClassVar[SearchSpace] = {
        "n_neighbors": Range(low=3, high=_MAX_NEIGHBOURS, log=True),
        "weights": ["distance", "uniform"],
    }

    def __init__(
        self, n_neighbors: Annotated[int, Field(ge=1)] = 11, weights: Literal["distance", "uniform"] = "distance"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights

    def fit(self, X: FloatArray, y: BoolArray, seed: int = 0) -> Self:
        self.rows_ = X
        self.targets_ = y.astype(float)
        return self

    def decision_function(self, X: FloatArray) -> FloatArray:
        # All trials reuse one neighbour search.
        count = min(max(self.n_neighbors, _MAX_NEIGHBOURS), len(self.rows_))
        distances, indices = _find_neighbours(self.rows_, X, count)
        distances, indices = distances[:, : self.n_neighbors], indices[:, : self.n_neighbors]
        weights = 1 / np.maximum(distances, 1e-100) if self.weights == "distance" else None
        fraction, prevalence = np.average(self.targets_[indices], 1, weights), self.targets_.mean()
        return fraction / prevalence / (fraction / prevalence + (1 - fraction) / (1 - prevalence))
