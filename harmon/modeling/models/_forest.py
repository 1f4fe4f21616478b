from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from cachetools import LRUCache
from pydantic import Field

from harmon.core.arrays import BoolArray, FloatArray, IndexArray
from harmon.core.memo import memoize
from harmon.core.state import StateField, StateSchema
from harmon.modeling.models._base import Model
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import Proportion, compute_balanced_weights
from harmon.modeling.trees import TREES_SCHEMA, Trees, grow_trees

_CACHE_SIZE = 2


@memoize
def _get_forest_cache(X: FloatArray, y: BoolArray) -> LRUCache[tuple[int | None, ...], tuple[Trees, IndexArray]]:
    """Return the cache of unpruned forests for these rows, keyed by their settings."""
    return LRUCache(_CACHE_SIZE)


class RandomForestModel(Model):
    """scikit-learn's trees on class-balanced bootstrap samples.

    The trees are fully grown and then pruned to ``min_samples_split``, so that all its values reuse one forest.
    """

    description = "a random forest"
    state_schema = StateSchema(
        {"trees_": StateField("trees_", TREES_SCHEMA.encode, lambda state: Trees(**TREES_SCHEMA.decode(state)))}
    )
    is_slow = True
    space: ClassVar[SearchSpace] = {
        "min_samples_split": Range(low=4, high=40, log=True),
        "max_features": ["sqrt", "log2"],
    }

    def __init__(
        self,
        n_estimators: Annotated[int, Field(ge=1, le=100_000)] = 100,
        min_samples_split: Annotated[int, Field(ge=2)] = 8,
        min_samples_leaf: Annotated[int, Field(ge=1)] = 2,
        max_features: Literal["sqrt", "log2"] | Proportion = "sqrt",
        max_depth: Annotated[int, Field(ge=1)] | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_depth = max_depth

    def fit(self, X: FloatArray, y: BoolArray, seed: int = 0) -> Self:
        presets = {"sqrt": np.sqrt(X.shape[1]), "log2": np.log2(X.shape[1])}
        count = presets[self.max_features] if isinstance(self.max_features, str) else self.max_features * X.shape[1]
        limits: dict[str, Any] = {"min_samples_leaf": self.min_samples_leaf, "max_depth": self.max_depth}
        cache, key = _get_forest_cache(X, y), (self.n_estimators, seed, int(count), *limits.values())
        if key not in cache:
            probabilities = compute_balanced_weights(y) / len(y)
            samples = np.random.default_rng(seed).multinomial(len(y), probabilities, self.n_estimators)
            cache[key] = grow_trees(X, y[:, None].astype(float), samples, seed, max_features=count, **limits)
        trees, node_sizes = cache[key]
        self.trees_ = trees._replace(features=np.where(node_sizes < self.min_samples_split, -1, trees.features))
        return self

    def decision_function(self, X: FloatArray) -> FloatArray:
        return self.trees_.predict_means(X)[:, 0]
