"""The base class of selectors and models."""

from abc import ABC
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.estimator import StorableEstimator
from harmon.modeling.spaces import SearchSpace
from harmon.outcomes import OUTCOME_TYPES

PositiveFloat = Annotated[float, Field(gt=0)]
Proportion = Annotated[float, Field(gt=0, le=1)]


class SupervisedStep(StorableEstimator, ABC):
    """Learns from scaled, imputed features. Its settings in a study file are validated by its constructor's types."""

    space: ClassVar[SearchSpace] = {}
    """The settings that are tuned unless the study fixes them."""
    outcome_types: ClassVar[tuple[str, ...] | None] = None
    """The supported values of ``Outcome.target_format``, or None for all."""
    description: ClassVar[str] = ""
    """The phrase in the report's Methods text. ``[@key]`` cites an entry of ``citations``."""
    citations: ClassVar[dict[str, str]] = {}

    @classmethod
    def supports_outcome(cls, outcome_kind: str) -> bool:
        return cls.outcome_types is None or OUTCOME_TYPES[outcome_kind].target_format in cls.outcome_types


def compute_balanced_weights(y: BoolArray) -> FloatArray:
    """Return row weights with mean 1 that give both classes the same total weight."""
    return len(y) / (2 * np.bincount(y, minlength=2)[y.astype(np.intp)])
