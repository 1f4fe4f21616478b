"""The batches that AutoComBat assigned, and the descriptors that separate them."""

from typing import Any

import numpy as np

from harmon.core.arrays import Columns, StringArray
from harmon.modeling.imputation import Imputer
from harmon.report.blocks import Blocks, FigureBlock, Plot, TableBlock, TableRow
from harmon.report.context import ReportContext
from harmon.report.formatting import format_count, format_number
from harmon.report.plotting.panels import PanelGrid, group_by_colour, sample_indices
from harmon.report.plotting.scatter import draw_scatter, project_principal_components
from harmon.report.text import join_text, pluralize
from harmon.statistics.missing_values import has_variation, is_text

_MAX_OPTIONS = 4
_MAX_DESCRIPTORS = 10
_MAX_SCANS = 200


def render_section(context: ReportContext) -> Blocks:
    rows, assigners = context.cohort.rows, context.results.batch_assigners
    options = [option for option in context.rank_options("harmonization") if option in assigners]
    if options:
        yield join_text(
            "AutoComBat groups scans by how they were acquired, without reading their site, and harmonizes the groups.",
            "These are the batches of the final fit; each fold finds its own. batches.csv has every row.",
        )
    for option in options[:_MAX_OPTIONS]:
        assigner = assigners[option]
        batches, batch_count = assigner.assign_batches(rows.descriptors) + 1, assigner.n_batches_
        importance = assigner.descriptor_importance_
        counts: list[TableRow] = [
            {"Site": site}
            | {f"Batch {n}": format_count(np.sum(batches[rows.sites == site] == n)) for n in range(1, batch_count + 1)}
            for site in np.unique(rows.sites).tolist()
        ]
        yield TableBlock(f"{option}: rows of each site in {pluralize(batch_count, 'batch')}", counts)
        if batch_count > 1:
            fractions: list[TableRow] = [
                {"Descriptor": n, "Variance between batches": format_number(f, ".0%")} for n, f in importance.items()
            ]
            yield TableBlock(f"{option}: what separates the batches", fractions, collapsed=True)
        if option == options[0] and (columns := _scale_descriptors(rows.descriptors, list(importance))):
            title = "How the scans were acquired, by site"
            note = "Each dot is one or more scans. A descriptor runs from lowest to highest, or through its names."
            yield FigureBlock("acquisition", _plot_descriptors, columns, rows.sites, title, note)
            if batch_count > 1:
                labels = np.array([f"Batch {batch:2}" for batch in batches])
                title = f"The same scans, by batch of {option}"
                note = "Descriptors higher up separate the batches more."
                yield FigureBlock("batches", _plot_descriptors, columns, labels, title, note)
                descriptors = [rows.descriptors[name] for name in importance]
                yield FigureBlock("batch_plane", _plot_components, descriptors, labels, option)


def _plot_components(descriptors: list[Any], batches: StringArray, option: str) -> Plot | str:
    columns = [values[:, None] == np.unique(values) if is_text(values) else values for values in descriptors]
    table = np.column_stack(columns).astype(float)
    table = Imputer.fit(table).transform(table)
    if (usable := has_variation(table)).sum() < 2:
        return ""
    note = (
        "Principal components of the descriptors, with a column for each category. Scans acquired alike share a "
        "dot. AutoComBat weighs the descriptors in its own way, so its batches can overlap here."
    )
    panels = draw_scatter({"": project_principal_components(table[:, usable])}, batches, ticks=False)
    return Plot(panels, f"The batches of {option} in a plane", note)


def _scale_descriptors(descriptors: Columns, names: list[str]) -> dict[str, Any]:
    """Return the non-constant descriptors scaled to 0-1, with categories in alphabetical order."""
    scaled = {}
    for name in names:
        values = descriptors[name]
        if is_text(values):
            values = np.where(values == "", np.nan, np.unique(values, return_inverse=True)[1])
        if (value_range := np.fmax.reduce(values) - np.fmin.reduce(values)) > 0:
            scaled[name] = (values - np.fmin.reduce(values)) / value_range
    return dict(list(scaled.items())[:_MAX_DESCRIPTORS])


def _plot_descriptors(columns: dict[str, Any], labels: StringArray, title: str, note: str) -> Plot:
    (legend, masks), values = group_by_colour(labels), np.column_stack(list(columns.values()))
    panels = PanelGrid(y_labels=list(columns), line_height=0.36, legend=legend)
    sample, offsets = sample_indices(len(labels), _MAX_SCANS), np.linspace(-0.4, 0.4, len(masks) + 2)[1:-1]
    for offset, (colour, mask) in zip(offsets, masks.items(), strict=True):
        x, y = np.broadcast_arrays(values[sample[mask[sample]]].round(3), np.arange(len(columns)) + offset)
        panels.axes[0].plot(*np.unique([x.ravel(), y.ravel()], axis=1), "o", color=colour, ms=4, mew=0, alpha=0.8)
    panels.axes[0].set_xticks([0, 1], ["Lowest", "Highest"])
    return Plot(panels, title, note)
