from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.linalg import orth
from sklearn.preprocessing import normalize

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.memo import memoize
from harmon.modeling.selectors._base import Selector
from harmon.modeling.spaces import Range, SearchSpace
from harmon.outcomes import Outcome


@memoize
def rank_by_relevance(X: FloatArray, outcome: Outcome) -> IndexArray:
    """Sort columns by the fraction of variance that the outcome explains. For classes, this is the ANOVA F order."""
    responses = outcome.responses - outcome.responses.mean(axis=0)
    explained = np.square(orth(responses, rcond=1e-9).T @ normalize(X - X.mean(axis=0), axis=0)).sum(axis=0)
    return np.argsort(-explained, kind="stable")


class UnivariateSelector(Selector):
    """The ``k`` features that are each most related to the outcome."""

    description = "the k features most related to the outcome"
    space: ClassVar[SearchSpace] = {"k": Range(low=3, high=50, log=True)}

    def __init__(self, k: Annotated[int, Field(ge=1)] = 15) -> None:
        self.k = k

    def _select_columns(self, X: FloatArray, outcome: Outcome, seed: int) -> IndexArray:
        return rank_by_relevance(X, outcome)[: self.k]
