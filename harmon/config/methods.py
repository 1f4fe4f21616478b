"""Reads a harmonizer, selector or model from the study file. The method's constructor defines its settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from harmon.config.validation import StudyKey, get_type_adapter
from harmon.core.errors import ErrorCollector, InputError, suggest_name
from harmon.core.settings import Settings, get_setting_types
from harmon.modeling.spaces import Dimension, MethodSpec, Range


class _RawRange(Settings):
    low: Any
    high: Any
    log: bool = False


def read_method(registry: Mapping[str, Any], option_name: str, raw: dict[str, Any], key: StudyKey) -> MethodSpec:
    """Read the settings in ``raw``. Its ``method`` entry defaults to ``option_name``."""
    raw = dict(raw)
    method = str(raw.pop("method", option_name))
    if method not in registry:
        hint = " If it is a custom name, set method: in its settings." if raw else ""
        raise InputError(f"{key}: {method!r} is not built in. {suggest_name(method, registry)}{hint}")
    setting_types = get_setting_types(registry[method])
    errors, settings = ErrorCollector(), {}
    tuned = {name: dimension for name, dimension in getattr(registry[method], "space", {}).items() if name not in raw}
    for name, value in raw.items():
        with errors.collect():
            if name not in setting_types:
                hint = suggest_name(name, setting_types) if setting_types else "It has none."
                raise InputError(f"{key.join(name)}: is not a setting of {method}. {hint}")
            if isinstance(value, dict) and set(value) == {"tune"}:
                tuned[name] = _read_dimension(setting_types[name], value["tune"], key.join(name, "tune"))
            else:
                settings[name] = _read_setting(setting_types[name], value, key.join(name))
    errors.raise_if_any()
    return MethodSpec(name=method, settings=dict(sorted(settings.items())), tuned=dict(sorted(tuned.items())))


def _read_setting(annotation: Any, value: Any, key: StudyKey) -> Any:
    """If ``annotation`` accepts strings, read a number as a string, so that the site 1.10 does not become 1.1."""
    try:
        return get_type_adapter(annotation).validate_python(_stringify_numbers(value), strict=True)
    except ValidationError:
        return key.validate(annotation, value)


def _stringify_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _stringify_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_stringify_numbers, value))
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _read_dimension(annotation: Any, raw: Any, key: StudyKey) -> Dimension:
    if isinstance(raw, list) and raw:
        return [_read_setting(annotation, value, key.join(index)) for index, value in enumerate(raw)]
    if not isinstance(raw, dict):
        raise InputError(f"{key}: found {raw!r}. Give a list of values, or low and high.")
    raw_range = key.validate(_RawRange, raw)
    bounds = {bound: key.join(bound).validate(annotation, getattr(raw_range, bound)) for bound in ("low", "high")}
    return key.validate(Range, bounds | {"log": raw_range.log})


def dump_method(method: MethodSpec) -> dict[str, Any]:
    """Return ``method`` in the syntax of the study file."""
    dumped = method.model_dump(mode="json")
    tuned_settings = {name: {"tune": dimension} for name, dimension in dumped["tuned"].items()}
    return {"method": method.name, **dumped["settings"], **tuned_settings}
