"""Regenerates the reference in study-file.md from the study file's schema: python docs/write_reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harmon.config.schema import METHODS_BY_AXIS, JsonSchema, build_study_schema
from harmon.modeling.models import get_models

PAGE_PATH = Path(__file__).with_name("study-file.md")
MARKER = "<!-- The rest is generated: python docs/write_reference.py -->\n"
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
_TYPES = {"string": "text", "integer": "integer", "number": "number", "array": "list", "object": "mapping"}
_TOP_LEVEL_INTRODUCTION = (
    "These keys go at the top level of the study file. Each block of keys has a section below. A default that begins "
    'with "Searched" means that Harmon tunes the setting over those values unless you set it.'
)
_OPTION_SECTIONS = {
    "preprocessing.table": ("preprocessing from a table", "An option with a `table` key reads precomputed features."),
    "preprocessing.scans": ("preprocessing from scans", "Any other option extracts features from the study's scans."),
    "feature_class": ("feature_class", "A model uses only the features that meet every condition of the option."),
}


def _format_code(value: Any) -> str:
    return "`" + json.dumps(value).replace('"', "") + "`"


def _iterate_allowed_values(schema: JsonSchema) -> Iterator[str]:
    json_type = schema.get("type")
    json_type = json_type[0] if isinstance(json_type, list) else json_type
    if "anyOf" in schema:
        yield from (value for member in schema["anyOf"] for value in _iterate_allowed_values(member))
    elif "enum" in schema or "const" in schema or json_type == "boolean":
        yield from map(_format_code, schema.get("enum", [schema["const"]] if "const" in schema else [True, False]))
    elif json_type in _TYPES and schema.get("required") not in (["each"], ["tune"]):
        bounds = (f"{word} {schema[key]:,}" for key, word in _BOUNDS.items() if key in schema)
        yield " ".join([_TYPES[json_type], *bounds])


def _format_allowed_values(setting: JsonSchema) -> str:
    return ", ".join(dict.fromkeys(_iterate_allowed_values(setting)))


def _format_default(setting: JsonSchema) -> str:
    if isinstance(dimension := setting.get("searched"), dict):
        return f"Searched: {dimension['low']:g} to {dimension['high']:g}{', log scale' if dimension['log'] else ''}"
    if dimension:
        return f"Searched: {', '.join(map(_format_code, dimension))}"
    default = setting.get("default")
    return "" if default in (None, []) or isinstance(default, dict) else _format_code(default)


def _format_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _format_keys(block: JsonSchema, *, with_values: bool = True) -> str:
    rows = []
    for key, setting in block["properties"].items():
        default = "Required" if key in block.get("required", ()) else _format_default(setting)
        values = [_format_allowed_values(setting)] if with_values else []
        rows.append([f"`{key}`", *values, default, setting.get("description", "")])
    return _format_table(["Key", *(["Values"] if with_values else []), "Default", "Description"], rows)


def _format_methods(axis: str, definitions: JsonSchema) -> str:
    rows = []
    for name in METHODS_BY_AXIS[axis] if axis != "model" else {**get_models("binary"), **get_models("survival")}:
        method = definitions[f"{axis}.{name}"]
        outcomes = (
            f" It {'also' if name in get_models('binary') else 'only'} predicts survival."
            if name in get_models("survival")
            else ""
        )
        rows.append([f"**`{name}`**", "", "", "", method["description"] + outcomes])
        for key, setting in list(method["properties"].items())[1:]:
            description = "" if "searched" in setting else setting.get("description", "")
            rows.append(["", f"`{key}`", _format_allowed_values(setting), _format_default(setting), description])
    return _format_table(["Method", "Setting", "Values", "Default", "Description"], rows)


def _iterate_paragraphs(schema: JsonSchema) -> Iterator[str]:
    definitions = schema["definitions"]
    yield from ("## Keys", _TOP_LEVEL_INTRODUCTION, _format_keys(schema))
    for name, block in schema["properties"].items():
        if "properties" in (block := block.get("anyOf", [block])[0]):
            yield from (f"## {name}", _format_keys(block, with_values=name != "grid"))
        if name == "grid":
            for definition, (title, introduction) in _OPTION_SECTIONS.items():
                yield from (f"### {title}", introduction, _format_keys(definitions[definition]))
            for axis in METHODS_BY_AXIS:
                introduction = f"You can list these methods under `grid.{axis}`. Each is followed by its settings."
                yield from (f"### {axis}", introduction, _format_methods(axis, definitions))


def render_page() -> str:
    handwritten = PAGE_PATH.read_text("utf-8").partition(MARKER)[0]
    return handwritten + MARKER + "\n" + "\n\n".join(_iterate_paragraphs(build_study_schema())) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), "utf-8")
