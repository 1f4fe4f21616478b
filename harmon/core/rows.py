"""The per-row inputs of a pipeline."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from harmon.core.archive import State
from harmon.core.arrays import BoolArray, Columns, FloatArray, IndexArray, StringArray


@dataclass(frozen=True, eq=False)
class Rows:
    """One row per scan or region. The outcome is excluded, so that code that receives ``Rows`` cannot leak it.

    ``descriptors`` are acquisition parameters. ``groupings`` are cohort columns named in a harmonizer's settings.
    """

    ids: StringArray
    patients: StringArray
    sites: StringArray
    features: FloatArray
    feature_names: StringArray
    covariates: Columns = field(default_factory=dict)
    clinical: Columns = field(default_factory=dict)
    descriptors: Columns = field(default_factory=dict)
    groupings: Columns = field(default_factory=dict)
    pairing: Columns = field(default_factory=dict)
    """The columns that together identify a subject who was scanned at several sites."""

    def __post_init__(self) -> None:
        for value in self.to_state().values():
            for array in value.values() if isinstance(value, dict) else [value]:
                array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, indices: IndexArray | BoolArray) -> Self:
        if np.array_equal(np.arange(len(self))[indices], np.arange(len(self))):
            return self

        def take_rows(value: Any) -> Any:
            return value[indices] if isinstance(value, np.ndarray) else {n: v[indices] for n, v in value.items()}

        per_row = {name: take_rows(value) for name, value in self.to_state().items() if name != "feature_names"}
        return type(self)(feature_names=self.feature_names, **per_row)

    def to_state(self) -> State:
        return {row_field.name: getattr(self, row_field.name) for row_field in fields(self)}
