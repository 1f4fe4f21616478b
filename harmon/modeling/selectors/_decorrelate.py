from typing import ClassVar

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.memo import memoize
from harmon.modeling.selectors._base import Selector
from harmon.modeling.selectors._univariate import rank_by_relevance
from harmon.modeling.spaces import Range, SearchSpace
from harmon.modeling.supervised import Proportion
from harmon.outcomes import Outcome

# With blocks, memory is linear in the number of features. The full correlation matrix would be quadratic.
_BLOCK_SIZE = 256


@memoize
def _normalize_ranks(X: FloatArray) -> FloatArray:
    """Return one vector per feature, such that the dot product of two is their Spearman correlation."""
    return normalize(rankdata(X.T, axis=1) - (len(X) + 1) / 2)


class DecorrelationSelector(Selector):
    """Takes features by relevance, skipping any whose Spearman correlation with one taken is above ``threshold``."""

    description = "features by relevance, skipping correlated ones"
    space: ClassVar[SearchSpace] = {"threshold": Range(low=0.6, high=0.95)}

    def __init__(self, threshold: Proportion = 0.9) -> None:
        self.threshold = threshold

    def _select_columns(self, X: FloatArray, outcome: Outcome, seed: int) -> IndexArray:
        ranks, order = _normalize_ranks(X), rank_by_relevance(X, outcome)
        selected: list[int] = []
        for block in np.split(order, range(_BLOCK_SIZE, len(order), _BLOCK_SIZE)):
            is_skipped = np.abs(ranks[block] @ ranks[selected].T).max(axis=1, initial=0) > self.threshold
            is_correlated = np.abs(ranks[block] @ ranks[block].T) > self.threshold
            for index, column in enumerate(block):
                if not is_skipped[index]:
                    selected.append(column)
                    is_skipped |= is_correlated[index]
        return np.array(selected)
