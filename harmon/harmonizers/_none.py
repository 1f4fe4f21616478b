"""The baseline for all other harmonizers."""

from harmon.core.arrays import FloatArray
from harmon.harmonizers._base import Harmonizer
from harmon.harmonizers._metadata import RowMetadata


class NoHarmonization(Harmonizer):
    """Returns the features unchanged."""

    stored_name = "NoHarmonization"
    description = ""
    required_metadata = frozenset[str]()

    def __init__(self) -> None:
        """There are no settings."""

    def _fit(self, X: FloatArray, metadata: RowMetadata) -> None:
        """There are no parameters to fit."""

    def _transform(self, X: FloatArray, metadata: RowMetadata) -> FloatArray:
        return X.copy()
