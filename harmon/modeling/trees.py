"""Ensembles of scikit-learn's decision trees, stored as arrays.

Its forests spend most of a small fit cloning and checking each tree, so one tree estimator is refitted instead. On
class indicators, the variance criterion equals the Gini impurity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.state import StateSchema


class Trees(NamedTuple):
    """All arrays but ``roots`` have one entry per node. A leaf has a negative feature index."""

    roots: IndexArray
    features: IndexArray
    thresholds: FloatArray
    children: IndexArray
    """The left and the right child."""
    means: FloatArray
    """The mean of each indicator."""

    def predict_means(self, X: FloatArray) -> FloatArray:
        values, nodes = X.astype(np.float32).ravel(), np.tile(self.roots, len(X))
        active, current = np.arange(len(nodes)), nodes
        while len(internal := np.flatnonzero((features := self.features[current]) >= 0)):
            active, current = active[internal], current[internal]
            goes_right = values[active // len(self.roots) * X.shape[1] + features[internal]] > self.thresholds[current]
            nodes[active] = current = self.children.ravel()[2 * current + goes_right]
        return self.means[nodes.reshape(len(X), -1)].mean(axis=1)


TREES_SCHEMA = StateSchema(
    {"roots": "roots", "features": "features", "thresholds": "thresholds", "children": "children", "shares": "means"}
)


def grow_trees(
    X: FloatArray,
    indicators: FloatArray,
    sample_counts: IndexArray,
    seed: int,
    *,
    max_features: float,
    min_samples_leaf: int = 1,
    max_depth: int | None = None,
) -> tuple[Trees, IndexArray]:
    """Grow one tree per row of ``sample_counts``, which holds the number of times that each row of ``X`` is drawn.

    Return the trees, and the number of distinct rows in each node.
    """
    estimator = DecisionTreeRegressor(
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        max_features=max(1, int(max_features)),
        random_state=np.random.RandomState(seed),
    )
    values, targets = np.asfortranarray(X, dtype=np.float32), np.ascontiguousarray(indicators, dtype=float)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        trees = [
            estimator.fit(values, targets, counts, check_input=False).tree_ for counts in sample_counts.astype(float)
        ]

    def concatenate_nodes(attribute: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    children = np.column_stack([concatenate_nodes("children_left"), concatenate_nodes("children_right")])
    children += np.repeat(roots, node_counts)[:, None]
    features, thresholds, means = map(concatenate_nodes, ("feature", "threshold", "value"))
    return Trees(roots, features, thresholds, children, means[..., 0]), concatenate_nodes("n_node_samples")
