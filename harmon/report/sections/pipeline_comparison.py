"""The effect of preprocessing and harmonization on features, patient clusters and their survival."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram

from harmon.evaluation.pipeline_comparison import MAX_PIPELINES
from harmon.report.blocks import Blocks, FigureBlock, FormattedNumber, Plot, TableBlock, TableRow
from harmon.report.context import ReportContext
from harmon.report.formatting import format_count, format_interval, format_number, format_p_value
from harmon.report.plotting.kaplan_meier import draw_survival_curve
from harmon.report.plotting.labels import shorten_label
from harmon.report.plotting.panels import BLACK, BLUE, GREY, ORANGE, PanelGrid, draw_segments, sample_indices
from harmon.report.text import join_text, join_words, pluralize

_MAX_FEATURES = 300
_MAX_LEAVES = 300
_MAX_PANELS = 9
_MIN_CLUSTER_SIZE = 5
_CLUSTER_COLOURS = {"Cluster 1": BLUE, "Cluster 2": ORANGE}


def render_section(context: ReportContext) -> Blocks:
    results, comparisons, suffix = context.results, context.results.across_pipelines, context.in_sample_suffix
    feature_class = next((cell.feature_class for cell in results.ranking if cell.feature_class in comparisons), None)
    if feature_class is None:
        if len(results.get_feature_pipelines(results.ranking[0].feature_class)) > MAX_PIPELINES:
            yield f"Pipelines are compared pair by pair only up to {MAX_PIPELINES} in a feature class."
        return
    comparison, names = (
        comparisons[feature_class],
        list(map(context.format_pipeline, results.get_feature_pipelines(feature_class))),
    )
    summary = comparison["summary"]
    yield join_text(
        f"The {pluralize(summary['features'], 'feature')} that {len(names)} pipelines share are compared on the first",
        f"row of each patient{suffix}. The pipeline changes {format_count(summary['differing_features'])} of the",
        f"{summary['tested_features']} that could be tested (repeated-measures ANOVA, p < 0.05, each feature scaled to",
        f"0-1 within a pipeline), or {format_count(summary['differing_features_greenhouse_geisser'])} with Greenhouse",
        f"and Geisser's correction. Their median ICC across pipelines is {format_number(summary['icc_median'])}.",
        len(comparisons) > 1
        and f"This is feature class {feature_class}; the pipeline_*.csv files have the others too.",
    )
    yield FigureBlock("pipeline_icc", _plot_icc, comparison["features"], suffix)
    yield _describe_small_clusters(comparison["clusters"]["labels"])
    yield _tabulate_pairs(comparison, names, suffix)
    if len(comparison["ids"]) <= _MAX_LEAVES:
        yield FigureBlock("pipeline_trees", _plot_dendrograms, comparison, names, suffix)
    if survival := {n: s for n, s in zip(names, comparison["survival"], strict=False) if len(s["groups"]) > 1}:
        yield FigureBlock("cluster_survival", _plot_cluster_survival, context, survival)
        yield _tabulate_cluster_survival(context, survival)


def _plot_icc(features: Any, title_suffix: str) -> Plot:
    order = np.argsort(-features["icc"])[: np.sum(~np.isnan(features["icc"]))]
    ranks, panels = sample_indices(len(order), _MAX_FEATURES), PanelGrid(height=1.7)
    order, axes, intervals = order[ranks], panels.axes[0], np.c_[features["icc_low"], features["icc_high"]]
    draw_segments(axes, ranks[:, None] + 1, intervals[order], color=GREY, lw=0.7)
    axes.plot(ranks + 1, features["icc"][order], "o", color=BLUE, ms=3)
    axes.set(xlabel="Features, from the least to the most affected by the pipeline", ylabel="ICC")
    note = "With 95% intervals. At 1, all pipelines give the same scaled values. pipeline_features.csv has the names."
    return Plot(panels, f"Agreement of each feature across pipelines{title_suffix}", note)


def _describe_small_clusters(labels: Any) -> str:
    """Ward's method often isolates one outlier, and two such clusterings agree perfectly."""
    sizes = [np.bincount(row).min() for row in labels if row.min() >= 0]
    if not (small_count := sum(size < _MIN_CLUSTER_SIZE for size in sizes)):
        return ""
    return (
        f"In {small_count} of {len(sizes)} pipelines, one Ward cluster has under {_MIN_CLUSTER_SIZE} patients (the "
        f"smallest has {min(sizes)}). There, kappa and any comparison of the clusters rest on those few patients."
    )


def _tabulate_pairs(comparison: Any, names: list[str], title_suffix: str) -> TableBlock:
    pairs, clusters = comparison["pairs"], comparison["clusters"]
    rows: list[TableRow] = [
        {
            "Pipeline": names[first],
            "Other": names[second],
            "Features that differ": format_count(differing),
            "Kappa": format_number(clusters["kappa"][first, second]),
            "Baker's gamma": format_number(clusters["baker_gamma"][first, second]),
        }
        for first, second, differing in zip(pairs["first"], pairs["second"], pairs["differing"], strict=True)
    ]
    note = (
        "Features differ by paired t tests, Bonferroni-corrected for the pairs. Each pipeline splits the patients into "
        "two Ward clusters: kappa compares the splits and Baker's gamma the whole trees, and 1 is full agreement."
    )
    return TableBlock(f"Pairs of pipelines{title_suffix}", rows, note, collapsed=len(rows) > 15)


def _plot_dendrograms(comparison: Any, names: list[str], title_suffix: str) -> Plot | str:
    clusters = comparison["clusters"]
    pairs = zip(comparison["pairs"]["first"].tolist(), comparison["pairs"]["second"].tolist(), strict=True)
    gammas = {pair: gamma for pair in pairs if not np.isnan(gamma := clusters["baker_gamma"][pair])}
    if not gammas:
        return ""
    extremes = dict.fromkeys(extreme(gammas, key=gammas.__getitem__) for extreme in (min, max))
    panels = PanelGrid(len(extremes), legend={f"{name} on the left": c for name, c in _CLUSTER_COLOURS.items()})
    for axes, pair in zip(panels.axes, extremes, strict=True):
        leaf_y = [_draw_dendrogram(axes, clusters["linkage"][p], sign) for p, sign in zip(pair, (-1, 1), strict=True)]
        for label, colour in enumerate(_CLUSTER_COLOURS.values()):
            in_cluster = clusters["labels"][pair[0]] == label
            draw_segments(axes, [-0.5, 0.5], np.column_stack(leaf_y)[in_cluster], color=colour, lw=0.5)
        axes.set_axis_off()
        axes.set_title(f"Baker's gamma {format_number(gammas[pair])}")
        for x, (index, side) in enumerate(zip(pair, ("left", "right"), strict=True)):
            axes.text(x, -0.04 - 0.06 * x, shorten_label(names[index]), ha=side, va="top", transform=axes.transAxes)
    note = "The least and most alike pair. A line joins a patient's places; branches flip freely, so lines may cross."
    return Plot(panels, f"Ward trees under two pipelines{title_suffix}", note)


def _draw_dendrogram(axes: Axes, linkage: Any, sign: int) -> Any:
    """Draw to the left (``sign`` -1) or right (1), and return each patient's y coordinate."""
    tree = dendrogram(linkage, no_plot=True, count_sort="ascending")
    depths = np.array(tree["dcoord"])
    draw_segments(axes, sign * (0.5 + depths / depths.max()), tree["icoord"], color=BLACK, lw=0.5)
    return 5 + 10 * np.argsort(tree["leaves"])


def _plot_cluster_survival(context: ReportContext, survival: dict[str, Any]) -> Plot:
    assert context.settings.outcome
    panels = PanelGrid(min(len(survival), _MAX_PANELS), columns=3, height=1.8, legend=_CLUSTER_COLOURS)
    for axes, (name, analysis) in zip(panels.axes, survival.items(), strict=False):
        for curve, colour in zip(analysis["groups"], _CLUSTER_COLOURS.values(), strict=True):
            draw_survival_curve(axes, curve, colour)
        axes.set(title=shorten_label(name, 2.4), xlabel=shorten_label(str(context.settings.outcome.time), 2.4))
    panels.axes[0].set_ylabel("Share without the event")
    note = join_text(
        "Clusters are formed without the outcome, and then the one with the higher event rate is numbered 2.",
        len(survival) > _MAX_PANELS and f"The first {_MAX_PANELS} pipelines are drawn.",
    )
    return Plot(panels, f"Kaplan-Meier curves by cluster{context.in_sample_suffix}", note)


def _tabulate_cluster_survival(context: ReportContext, survival: dict[str, Any]) -> TableBlock:
    def format_ratio(cox: Any) -> FormattedNumber:
        return format_interval({"value": cox["hazard_ratio"][0], "low": cox["low"][0], "high": cox["high"][0]})

    clinical, rows = context.cohort.rows.clinical, []
    for name, analysis in survival.items():
        adjusted = analysis["cox_adjusted"]
        row: TableRow = {
            "Pipeline": name,
            "Events / patients": " and ".join(f"{g['events']}/{g['patients']}" for g in analysis["groups"]),
            "Log-rank p": format_p_value(analysis["log_rank"]["p"]),
            "Hazard ratio": format_ratio(analysis["cox"]),
        }
        if clinical:
            row |= {"Adjusted ratio": format_ratio(adjusted), "Adjusted p": format_p_value(adjusted["p"][0])}
        rows.append(row | {"C-index": format_number(adjusted["c_index"])})
    first = next(iter(survival.values()))
    note = join_text(
        "Cluster 2 against cluster 1, with 95% intervals; p-values are not corrected for the number of pipelines.",
        "The C-index is of the Cox model on its own patients, so it is optimistic.",
        clinical
        and f"The adjusted model adds {join_words(clinical)}; without the clusters its C-index is "
        f"{format_number(first['cox_clinical']['c_index'])}.",
        *first["notes"],
        *dict.fromkeys(entry[model]["reason"] for entry in survival.values() for model in ("cox", "cox_adjusted")),
    )
    return TableBlock(f"Survival by cluster{context.in_sample_suffix}", rows, note)
