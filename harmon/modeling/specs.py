"""The specification of a pipeline: everything that is decided before fitting."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from harmon.harmonizers import HARMONIZERS, Harmonizer
from harmon.modeling.feature_class import FeatureClass
from harmon.modeling.models import get_model_class
from harmon.modeling.selectors import SELECTORS
from harmon.modeling.spaces import Dimension, MethodSpec, StoredSpec


class TransformerSpec(StoredSpec):
    """The steps that are fitted without the outcome."""

    feature_class: Annotated[FeatureClass, Field(alias="feature_class")] = FeatureClass()
    harmonizer: Annotated[MethodSpec, Field(alias="harmonizer")] = MethodSpec(name="none")
    pooled_sites: Annotated[tuple[str, ...], Field(alias="pooled_sites")] = ()
    """Small sites that the harmonizer treats as one."""
    site_as_feature: Annotated[bool, Field(alias="site_as_feature")] = False
    """True for the site-only baseline."""


class PipelineSpec(StoredSpec):
    transformer: Annotated[TransformerSpec, Field(alias="preparation")] = TransformerSpec()
    selector: Annotated[MethodSpec, Field(alias="selector")] = MethodSpec(name="none")
    model: Annotated[MethodSpec, Field(alias="model")] = MethodSpec(name="none")
    outcome_kind: Annotated[str, Field(alias="outcome_kind")] = "binary"

    @property
    def _steps(self) -> dict[str, MethodSpec]:
        return {"harmonizer": self.transformer.harmonizer, "selector": self.selector, "model": self.model}

    @property
    def space(self) -> dict[str, Dimension]:
        """The tuned settings, with names such as ``model.C``."""
        return {f"{step}.{key}": domain for step, method in self._steps.items() for key, domain in method.tuned.items()}

    @property
    def defaults(self) -> dict[str, Any]:
        """The constructor's default for each tuned setting."""
        return {
            f"{step}.{key}": getattr(self._get_step_class(step)(), key)
            for step, method in self._steps.items()
            for key in method.tuned
        }

    @property
    def is_slow(self) -> bool:
        return self.model.name != "none" and self._get_step_class("model").is_slow

    def get_setting(self, name: str) -> Any:
        step, key = name.split(".")
        return self._steps[step].settings[key]

    def resolve_settings(self, values: Mapping[str, Any]) -> PipelineSpec:
        """Return the spec at the point ``values`` of its search space."""
        steps = {
            step: method.resolve_settings({key: values[f"{step}.{key}"] for key in method.tuned})
            for step, method in self._steps.items()
        }
        transformer = self.transformer.model_copy(update={"harmonizer": steps.pop("harmonizer")})
        return self.model_copy(update={"transformer": transformer, **steps})

    def _get_step_class(self, step: str) -> Any:
        if step == "model":
            return get_model_class(self.model.name, self.outcome_kind)
        return (HARMONIZERS if step == "harmonizer" else SELECTORS)[self._steps[step].name]


def build_harmonizer(method: MethodSpec) -> Harmonizer:
    return HARMONIZERS[method.name](**method.settings)
