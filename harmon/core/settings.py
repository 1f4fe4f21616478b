"""The base class and shared field types of study settings."""

from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    StringConstraints,
    WithJsonSchema,
)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _to_sequence(value: Any) -> Any:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _allow_single_item(schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    array_schema = handler(schema)
    return {"anyOf": [array_schema["items"], array_schema]}


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
type OneOrMore[Item] = Annotated[
    tuple[Item, ...], BeforeValidator(_to_sequence), GetPydanticSchema(get_pydantic_json_schema=_allow_single_item)
]
"""A list that also accepts a single item."""


@cache
def get_setting_types(method_class: Any) -> dict[str, Any]:
    """Return the type of each setting of a method, from the annotations of its constructor."""
    hints = get_type_hints(method_class.__init__, include_extras=True)
    return {key: hint for key, hint in hints.items() if key != "return"}
