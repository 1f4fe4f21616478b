"""Explicit schemas for stored objects, so that renaming a class or an attribute never changes a stored format."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from harmon.core.archive import State


def _keep_value(value: Any) -> Any:
    return value


class StateField(NamedTuple):
    """An attribute, and how its value is converted to and from JSON values and arrays."""

    attribute: str
    encode: Callable[[Any], Any] = _keep_value
    decode: Callable[[Any], Any] = _keep_value
    optional: bool = False
    """Whether the object may lack the attribute, in which case the key is not stored."""


class StateSchema:
    """Maps each stored key to an attribute. The keys are part of a stored format: changing one needs a migration."""

    def __init__(self, fields: Mapping[str, str | StateField]) -> None:
        self.fields = {key: StateField(field) if isinstance(field, str) else field for key, field in fields.items()}

    def extend(self, fields: Mapping[str, str | StateField]) -> StateSchema:
        return StateSchema({**self.fields, **fields})

    def encode(self, instance: object) -> dict[str, Any]:
        """Return the values of ``instance`` by stored key."""
        return {
            key: field.encode(getattr(instance, field.attribute))
            for key, field in self.fields.items()
            if not field.optional or hasattr(instance, field.attribute)
        }

    def decode(self, state: State) -> dict[str, Any]:
        """Return the values of ``state`` by attribute name. Raises ``KeyError`` for a missing or unknown key."""
        if unknown_keys := state.keys() - self.fields.keys():
            raise KeyError(min(unknown_keys))
        return {
            field.attribute: field.decode(state[key])
            for key, field in self.fields.items()
            if not field.optional or key in state
        }
