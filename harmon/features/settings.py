"""Extraction settings. Study validation imports this module, so it must not import Numba or SimpleITK."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from harmon.core.errors import suggest_name
from harmon.features.families import FEATURE_FAMILIES
from harmon.features.families.base import TextureMatrixFamily
from harmon.features.filters import FILTERS
from harmon.features.setting_types import FiniteNumber

MAX_LEVELS = 4096
DEFAULT_BIN_COUNT = 32
_DEFAULT_CLASSES = tuple(name for name, family in FEATURE_FAMILIES.items() if family.is_default)
_CLASS_GROUPS = {
    "all": _DEFAULT_CLASSES,
    "texture": tuple(name for name in _DEFAULT_CLASSES if isinstance(FEATURE_FAMILIES[name], TextureMatrixFamily)),
}
_FILTER_FIELDS: dict[str, Any] = {name: (item.setting_type, item.default_setting) for name, item in FILTERS.items()}


class Filters(create_model("FilterFields", **_FILTER_FIELDS)):  # type: ignore[misc]
    """The filtered images to describe besides the original: a mapping, or a list of names with default settings."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _parse_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = [value]
        if value is None or isinstance(value, list | tuple):
            value = dict.fromkeys(map(str, value or ()), True)
        for name in value if isinstance(value, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"unknown filter {name!r}. {suggest_name(name, cls.model_fields)}")
        return value


class FeatureSettings(BaseModel):
    """How regions are discretized and filtered, and which features describe them. With no binning named: 32 bins."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bin_count: Annotated[int, Field(ge=2, le=MAX_LEVELS)] | None = None
    bin_width: Annotated[FiniteNumber, Field(gt=0)] | None = None
    shift: FiniteNumber = 0.0
    filters: Filters = Filters()
    force_2d: bool = False
    engine: Literal["harmon", "pyradiomics"] = "harmon"
    classes: tuple[str, ...] = _DEFAULT_CLASSES
    mcc: bool = True
    """Whether the GLCM features include MCC, the one that needs eigenvalues."""

    @model_validator(mode="before")
    @classmethod
    def _apply_default_binning(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("bin_count") is None and value.get("bin_width") is None:
            return {**value, "bin_count": DEFAULT_BIN_COUNT}
        return value

    @field_validator("classes", mode="before")
    @classmethod
    def _wrap_single_class(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("classes")
    @classmethod
    def _expand_classes(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        selected = {member for name in names for member in _CLASS_GROUPS.get(name, (name,))}
        if unknown := selected.difference(FEATURE_FAMILIES):
            name = min(unknown)
            hint = suggest_name(name, [*FEATURE_FAMILIES, *_CLASS_GROUPS])
            raise ValueError(f"unknown feature class {name!r}. {hint}")
        if not selected:
            raise ValueError("no feature class is named; name one, or omit `classes` to select all")
        return tuple(name for name in FEATURE_FAMILIES if name in selected)

    @model_validator(mode="after")
    def _check_single_binning(self) -> Self:
        if self.bin_count is not None and self.bin_width is not None:
            raise ValueError(f"found bin_count {self.bin_count} and bin_width {self.bin_width:g}; keep one of them")
        return self
