"""Feature values by site, before and after harmonization."""

from functools import cache

import numpy as np

from harmon.core.arrays import BoolArray, FloatArray, StringArray
from harmon.modeling.imputation import Imputer
from harmon.report.blocks import Blocks, FigureBlock, Plot
from harmon.report.context import ReportContext
from harmon.report.feature_values import (
    FeatureValues,
    compute_feature_values,
    find_site_dependent_columns,
    get_measured_rows,
)
from harmon.report.plotting.labels import shorten_label
from harmon.report.plotting.panels import BLUE, GREY, PALETTE, PanelGrid, draw_segments
from harmon.report.plotting.scatter import MAX_Z_SCORE, Projection, draw_scatter, project_principal_components
from harmon.report.text import join_text
from harmon.results.selection import FeaturePipeline
from harmon.statistics.missing_values import MAX_MISSING_FRACTION, has_variation

_MAX_SITES = 20
_MAX_PIPELINES = 4


def render_section(context: ReportContext) -> Blocks:
    if not (pipeline := context.best_harmonized_pipeline or next(iter(context.ranked_pipelines), None)):
        return
    values, suffix = compute_feature_values(context, pipeline), context.in_sample_suffix
    tables, label = {"Before": values.before}, context.format_pipeline(pipeline)
    if context.best_harmonized_pipeline:
        fitted = "fitted on these same rows (in sample)" if suffix else "fitted without that row's patient"
        yield f"The harmonized pipeline that ranked first is {label}. Each row's harmonizer was {fitted}."
        tables[f"After {context.format_option('harmonization', pipeline.harmonization)}{suffix}"] = values.after
    else:
        yield f"No harmonized pipeline finished. These are the features of {label}."
    usable = np.logical_and.reduce(
        [has_variation(t) & (np.isnan(t).mean(axis=0) <= MAX_MISSING_FRACTION) for t in tables.values()]
    )
    if not usable.any():
        return
    imputed = {title: _impute_columns(table, usable) for title, table in tables.items()}
    sites = context.cohort.rows.sites[get_measured_rows(context)]
    columns = np.flatnonzero(usable)[find_site_dependent_columns(imputed["Before"], sites)]
    if len(columns) > 1:
        yield from _render_components(context, imputed, sites)
    selected = {title: table[:, columns] for title, table in tables.items()}
    yield FigureBlock("distributions", _plot_distributions, selected, values.names[columns], sites)
    if len(columns) > 1:
        yield FigureBlock("feature_pair", _plot_pair, context, pipeline, values, values.names[columns].tolist(), sites)


def _impute_columns(table: FloatArray, usable: BoolArray) -> FloatArray:
    if usable.all() and not np.isnan(table).any():
        return table
    table = table.compress(usable, axis=1)
    has_missing = np.isnan(table).any(axis=0)
    table[:, has_missing] = Imputer.fit(table[:, has_missing]).transform(table[:, has_missing])
    return table


def _find_biological_groups(context: ReportContext) -> tuple[str, StringArray] | None:
    """Return the name and values of the outcome, or else of a grouping or pairing column, if it has few levels."""
    rows = context.cohort.rows
    columns = {**rows.groupings, **rows.pairing}
    if context.class_column and context.cohort.outcome is not None:
        columns = {context.class_column: np.array(context.cohort.classes)[context.cohort.outcome.strata]}
    eligible = (name for name, column in columns.items() if 1 < len(np.unique(column)) <= 2 * len(PALETTE))
    return next(((name, columns[name].astype(str)[get_measured_rows(context)]) for name in eligible), None)


def _render_components(context: ReportContext, tables: dict[str, FloatArray], sites: StringArray) -> Blocks:
    @cache
    def project_tables() -> dict[str, Projection]:
        projections = {title: project_principal_components(table) for title, table in tables.items()}
        for points, *_ in projections.values():  # A component's sign is arbitrary, and a flip would look like a change.
            points *= np.copysign(1, np.sum(points * projections["Before"].points, axis=0))
        return projections

    def plot_components(labels: StringArray, title: str, note: str) -> Plot:
        return Plot(draw_scatter(project_tables(), labels, ticks=False), title, note)

    note = (
        f"Colours that lie apart are {context.site_term}s that the features tell apart. Each panel has its own "
        f"components, of z-scores clipped at {MAX_Z_SCORE}."
    )
    yield FigureBlock("pca", plot_components, sites, "Principal components by site", note)
    if groups := _find_biological_groups(context):
        name, labels = groups
        note = "Differences between these colours are what harmonizing should keep."
        yield FigureBlock("pca_biology", plot_components, labels, f"The same components by {name}", note)


def _plot_pair(
    context: ReportContext, pipeline: FeaturePipeline, values: FeatureValues, pair: list[str], sites: StringArray
) -> Plot | str:
    """Plot the features in ``pair`` under each pipeline that has both. ``values`` are those of ``pipeline``."""
    candidates, projections = context.list_class_pipelines(pipeline.feature_class), {}
    candidates = [other for other in candidates if np.isin(pair, context.results.reproducibility[other]["names"]).all()]
    x_label, y_label = shorten_label(pair[0]), shorten_label(pair[1], 3)
    for other in candidates[:_MAX_PIPELINES]:
        _, table, names = values if other == pipeline else compute_feature_values(context, other, pair)
        points = table[:, [names.tolist().index(feature) for feature in pair]]
        projections[context.format_pipeline(other)] = Projection(points, x_label, y_label)
    if len(projections) < 2:
        return ""
    groups = _find_biological_groups(context)
    note = (
        "The same two features under the first pipeline of the grid and those that ranked best, each on its own "
        "axes. Harmonizing should merge the colours, and keep apart what differs in biology."
    )
    panels = draw_scatter(projections, sites, groups and groups[1])
    return Plot(panels, f"One feature against another, by pipeline{context.in_sample_suffix}", note)


def _plot_distributions(tables: dict[str, FloatArray], names: StringArray, sites: StringArray) -> Plot:
    site_names, sizes = np.unique(sites, return_counts=True)
    displayed = np.sort(site_names[np.argsort(-sizes, kind="stable")[:_MAX_SITES]])
    legend = dict(zip(tables, (GREY, BLUE), strict=False))
    panels = PanelGrid(len(names), y_labels=displayed.tolist(), line_height=0.3, legend=legend)
    for column, axes in enumerate(panels.axes):
        for offset, (title, table) in zip((-0.19, 0.19), tables.items(), strict=False):
            percentiles = np.array([_compute_percentiles(table[sites == site, column]) for site in displayed])
            y = np.arange(len(displayed))[:, None] + offset
            draw_segments(axes, percentiles[:, [0, 4]], y, color=legend[title], lw=0.8)
            draw_segments(axes, percentiles[:, [1, 3]], y, color=legend[title], lw=5)
            axes.plot(percentiles[:, 2], y, "|", color="black", ms=5)
        axes.set_xlabel(shorten_label(names[column], panels.width))
    note = join_text(
        "The feature that differed most between sites before harmonizing, and the next that is no near copy of it:",
        "median, quartiles, and percentiles 5 to 95.",
        len(site_names) > _MAX_SITES and f"The {_MAX_SITES} largest sites are shown.",
    )
    return Plot(panels, "Distributions by site", note)


def _compute_percentiles(values: FloatArray) -> FloatArray:
    observed = values[~np.isnan(values)]
    return np.percentile(observed, [5, 25, 50, 75, 95]) if len(observed) else np.full(5, np.nan)
