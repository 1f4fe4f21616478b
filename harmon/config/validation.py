"""Validates a part of the study file against a type, and converts pydantic's errors to ``InputError``."""

import reprlib
from functools import cache
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from harmon.config.yaml_file import KeyPath, YamlFile
from harmon.core.errors import InputError, suggest_name

get_type_adapter = cache(TypeAdapter)


class StudyKey(NamedTuple):
    """A key of a study file. It formats as its location, which begins an error message."""

    file: YamlFile
    path: KeyPath = ()

    def __str__(self) -> str:
        return self.file.locate_key(self.path)

    def join(self, *parts: str | int) -> StudyKey:
        return StudyKey(self.file, [*self.path, *parts])

    def validate(self, annotation: Any, value: Any) -> Any:
        """Convert ``value``, the content of this key, to the type ``annotation``."""
        try:
            return get_type_adapter(annotation).validate_python(value, context=self.file.path.parent)
        except ValidationError as error:
            # A value that matches no member of a union has one error per member. Only the first is reported.
            messages: dict[str, str] = {}
            for details in error.errors():
                location = str(self.join(*_get_error_path(value, details)))
                messages.setdefault(location, f"{location}: {_format_error(annotation, details)}")
            raise InputError(*messages.values()) from error


def _get_error_path(value: Any, details: ErrorDetails) -> list[str | int]:
    """Return the key path of an error within ``value``, without the names of union members."""
    key_path: list[str | int] = []
    location: Any = details["loc"]
    for part in location:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and part in range(len(value))):
            key_path.append(part)
            value = value[part]
    return [*key_path, details["loc"][-1]] if details["type"] == "missing" else key_path


def _format_error(annotation: Any, details: ErrorDetails) -> str:
    value, location = reprlib.repr(details["input"]), details["loc"]
    match details["type"]:
        case "extra_forbidden":
            return f"is not a known key. {suggest_name(location[-1], _list_sibling_keys(annotation, location))}"
        case "missing":
            return "is missing. Add it."
        case "value_error":
            return f"{str(details['ctx']['error']).rstrip('.')}."
        case "literal_error":
            choices = [choice.strip("'") for choice in details["ctx"]["expected"].replace(" or ", ", ").split(", ")]
            return f"{value} is not a choice here. {suggest_name(details['input'], choices)}"
        case "model_type" | "dict_type":
            return f"found {value}, but it should be a mapping of keys to values."
    return f"found {value}, but {details['msg'].replace('Input', 'it', 1)}."


def _list_sibling_keys(annotation: Any, location: KeyPath) -> list[str]:
    models = _find_models(annotation)
    for part in location[:-1]:
        fields = [model.model_fields[part] for model in models if isinstance(part, str) and part in model.model_fields]
        models = [nested for field in fields for nested in _find_models(field.annotation)] or models
    return [field.alias or name for model in models for name, field in model.model_fields.items()]


def _find_models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in _find_models(part)]
