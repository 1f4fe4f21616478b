"""The tables of the reproducibility measures, and of the comparison across pipelines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from harmon.io.export import stack_blocks, to_columns
from harmon.results.results import StudyResults
from harmon.results.selection import FeaturePipeline
from harmon.results.validation_rsd import compute_validation_rsd
from harmon.statistics.rsd import count_improved


def tabulate_reproducibility(results: StudyResults) -> dict[str, Any]:
    in_sample, validation_measurements = (
        results.study.settings.reproducibility.in_sample,
        compute_validation_rsd(results),
    )
    test_summaries, validation_summaries = (
        _summarize_measurements(results, measurements)
        for measurements in (results.reproducibility, validation_measurements)
    )
    return to_columns(
        {**name._asdict(), "in_sample": in_sample, **summary, **_prefix_validation(validation_summaries.get(name, {}))}
        for name, summary in test_summaries.items()
    )


def _summarize_measurements(
    results: StudyResults, measurements: Mapping[FeaturePipeline, Any]
) -> dict[FeaturePipeline, Any]:
    """Add the counts of features that improve on the first preprocessing without harmonization."""
    summaries = {name: dict(measurement["summary"]) for name, measurement in measurements.items()}
    for feature_class in results.study.grid.feature_class:
        raw = FeaturePipeline(
            next(iter(results.study.grid.preprocessing)), results.study.unharmonized_option, feature_class
        )
        if raw in measurements:
            others = [name for name in measurements if name.feature_class == feature_class and name != raw]
            tables = [select_rsd(measurements[name], measurements[raw]["names"].tolist()) for name in others]
            for name, counts in zip(others, count_improved(tables, measurements[raw]["features"]), strict=True):
                summaries[name] |= counts
    return summaries


def _prefix_validation(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {f"validation_{name}": values for name, values in columns.items()}


def select_rsd(measurement: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the RSD and its bounds for ``names``, with NaN for a feature that ``measurement`` lacks."""
    index_by_name = {name: index for index, name in enumerate(measurement["names"].tolist())}
    indices = [index_by_name.get(name, -1) for name in names]
    return {key: np.append(measurement["features"][key], np.nan)[indices] for key in ("rsd", "rsd_low", "rsd_high")}


def tabulate_reproducibility_features(results: StudyResults) -> dict[str, Any]:
    validation_measurements = compute_validation_rsd(results)
    return stack_blocks(
        {**name._asdict(), "feature": measurement["names"], **measurement["features"]}
        | _prefix_validation(validation_measurements[name]["features"] if validation_measurements else {})
        for name, measurement in results.reproducibility.items()
    )


def _iterate_comparisons(results: StudyResults) -> Iterator[tuple[str, list[str], Any]]:
    for feature_class, measurement in results.across_pipelines.items():
        yield (
            feature_class,
            ["/".join(pipeline[:2]) for pipeline in results.get_feature_pipelines(feature_class)],
            measurement,
        )


def tabulate_pipeline_features(results: StudyResults) -> dict[str, Any]:
    return stack_blocks(
        {"feature_class": name, "feature": measurement["names"], **measurement["features"]}
        for name, _, measurement in _iterate_comparisons(results)
    )


def tabulate_pipeline_pairs(results: StudyResults) -> dict[str, Any]:
    def build_block(name: str, pipelines: list[str], measurement: Any) -> dict[str, Any]:
        counts = dict(measurement["pairs"])
        pair = counts.pop("first"), counts.pop("second")
        key_columns = {
            "feature_class": name,
            "pipeline": np.array(pipelines)[pair[0]],
            "other": np.array(pipelines)[pair[1]],
        }
        return key_columns | counts | {key: measurement["clusters"][key][pair] for key in ("kappa", "baker_gamma")}

    return stack_blocks(build_block(*comparison) for comparison in _iterate_comparisons(results))


def tabulate_pipeline_clusters(results: StudyResults) -> dict[str, Any]:
    return stack_blocks(
        {"feature_class": name, "pipeline": pipeline, "id": measurement["ids"], "cluster": labels + 1}
        for name, pipelines, measurement in _iterate_comparisons(results)
        for pipeline, labels in zip(pipelines, measurement["clusters"]["labels"], strict=True)
    )


def _iterate_survival(results: StudyResults) -> Iterator[tuple[dict[str, str], Any]]:
    """Yield the survival analysis of each pipeline that gave two clusters."""
    for name, pipelines, measurement in _iterate_comparisons(results):
        for pipeline, groups in zip(pipelines, measurement["survival"], strict=False):
            if len(groups["groups"]) > 1:
                yield {"feature_class": name, "pipeline": pipeline}, groups


def tabulate_pipeline_survival_curves(results: StudyResults) -> dict[str, Any]:
    steps = ("time", "at_risk", "censored", "survival", "low", "high")
    return stack_blocks(
        key_columns | {"cluster": curve["group"] + 1} | {key: curve[key] for key in steps}
        for key_columns, groups in _iterate_survival(results)
        for curve in groups["groups"]
    )


def tabulate_pipeline_survival(results: StudyResults) -> dict[str, Any]:
    """Compare the second cluster, which has the worse survival, with the first."""

    def flatten_cox_model(model: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        estimates = {f"{prefix}{key}": model[key][0].item() for key in ("hazard_ratio", "low", "high", "p")}
        return estimates | {f"{prefix}c_index": model["c_index"], f"{prefix}note": model["reason"]}

    return to_columns(
        key_columns
        | {"log_rank_p": groups["log_rank"]["p"]}
        | flatten_cox_model(groups["cox"], "")
        | flatten_cox_model(groups["cox_adjusted"], "adjusted_")
        for key_columns, groups in _iterate_survival(results)
    )
