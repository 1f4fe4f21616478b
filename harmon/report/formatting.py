"""Formats numbers for display."""

import math
from collections.abc import Mapping
from typing import Any

from harmon.report.blocks import FormattedNumber

_METRIC_FORMATS = {"rsd": ",.1f", "robust_features": ".0f"}
UNDEFINED = "\N{EN DASH}"


def format_number(value: float, format_spec: str = ".2f") -> FormattedNumber:
    text = format(value, format_spec).replace("-", "\N{MINUS SIGN}") if math.isfinite(value) else UNDEFINED
    return FormattedNumber(text, value)


def format_count(value: float) -> FormattedNumber:
    return format_number(value, ",.0f")


def format_score(metric: str, value: float) -> FormattedNumber:
    return format_number(value, _METRIC_FORMATS.get(metric, ".2f"))


def format_interval(estimate: Mapping[str, Any], format_spec: str = ".2f", prefix: str = "") -> FormattedNumber:
    value, low, high = (format_number(estimate[key], format_spec) for key in ("value", "low", "high"))
    # Equal bounds mean that all resamples agree, which does not measure uncertainty.
    if not low.value < high.value:
        return value
    upper_bound = "or more" if math.isinf(high.value) else f"to {high}"
    return FormattedNumber(f"{value} ({prefix}{low} {upper_bound})", value.value)


def format_estimate(metric: str, estimate: Mapping[str, Any], prefix: str = "") -> FormattedNumber:
    return format_interval(estimate, _METRIC_FORMATS.get(metric, ".2f"), prefix)


def format_difference(estimate: Mapping[str, Any]) -> FormattedNumber:
    return format_interval(estimate, "+.3f")  # The third digit shows the sign of a bound near zero.


def format_p_value(p_value: float) -> FormattedNumber:
    return FormattedNumber("< 0.001", p_value) if p_value < 0.001 else format_number(p_value, ".3f")


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {format(v, '.3g') if isinstance(v, float) else v}" for key, v in settings.items())
