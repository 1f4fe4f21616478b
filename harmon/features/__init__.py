"""Radiomic features under PyRadiomics' names. Numba and SimpleITK are imported only with an extraction function."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harmon.features.settings import FeatureSettings, Filters

if TYPE_CHECKING:
    from harmon.features.extraction import extract_features, extract_regions, extract_variants

__all__ = ["FeatureSettings", "Filters", "extract_features", "extract_regions", "extract_variants"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("harmon.features.extraction"), name)
