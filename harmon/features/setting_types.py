"""The type of a numeric setting."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, found {value}")
    return value


FiniteNumber = Annotated[float, BeforeValidator(_reject_bool), Field(allow_inf_nan=False)]
