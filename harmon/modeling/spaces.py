"""A method with its fixed settings, and the search space of its tuned settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from harmon.core.settings import Settings


class StoredSpec(Settings):
    """Settings that saved models contain. A field's alias is its stored key."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    def to_state(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Range(Settings):
    """A range of integers if both bounds are integers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self

    @property
    def is_integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


type Dimension = Range | list[Any]
type SearchSpace = Mapping[str, Dimension]


class MethodSpec(StoredSpec):
    name: Annotated[str, Field(alias="name")]
    settings: Annotated[dict[str, Any], Field(alias="settings")] = Field(default_factory=dict)
    tuned: Annotated[dict[str, Dimension], Field(alias="tuned")] = Field(default_factory=dict)

    def resolve_settings(self, values: Mapping[str, Any]) -> MethodSpec:
        """Return the method with its tuned settings fixed at ``values``."""
        return MethodSpec(name=self.name, settings={**self.settings, **values})
