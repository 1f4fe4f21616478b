"""Feature selectors."""

from harmon.modeling.selectors._base import IdentitySelector, Selector
from harmon.modeling.selectors._decorrelate import DecorrelationSelector
from harmon.modeling.selectors._lasso import LassoSelector
from harmon.modeling.selectors._univariate import UnivariateSelector

SELECTORS: dict[str, type[Selector]] = {
    "none": IdentitySelector,
    "lasso": LassoSelector,
    "univariate": UnivariateSelector,
    "decorrelate": DecorrelationSelector,
}

__all__ = ["SELECTORS", "Selector"]
