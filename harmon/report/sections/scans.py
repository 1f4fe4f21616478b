"""Scan previews: region outlines on their images, and intensity histograms after each preprocessing."""

from itertools import zip_longest

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.imaging.normalization.learning import build_intensity_maps
from harmon.report.blocks import Blocks, FigureBlock, Plot
from harmon.report.context import ReportContext
from harmon.report.plotting.labels import shorten_label
from harmon.report.plotting.panels import PanelGrid, group_by_colour, sample_indices
from harmon.report.text import join_text

_MAX_OVERLAYS = 8
_MAX_PANELS = 9
_MAX_SCANS_PER_SITE = 10
_BIN_COUNT = 60


def render_section(context: ReportContext) -> Blocks:
    if previewed := list(context.results.previewed_preprocessings):
        ranked = [name for name in [*context.rank_options("preprocessing"), *previewed] if name in previewed]
        yield FigureBlock("masks", _plot_overlays, context, ranked[0])
        displayed = list(dict.fromkeys([previewed[0], *ranked]))[:_MAX_PANELS]
        yield FigureBlock("intensities", _plot_histograms, context, [name for name in previewed if name in displayed])


def _plot_overlays(context: ReportContext, preprocessing: str) -> Plot:
    rows = context.cohort.rows
    by_site = [np.flatnonzero(rows.sites == site) for site in np.unique(rows.sites)]
    samples = [indices[sample_indices(len(indices), -(-_MAX_OVERLAYS // len(by_site)))] for indices in by_site]
    interleaved = [row for group in zip_longest(*samples) for row in group if row is not None][:_MAX_OVERLAYS]
    panels = PanelGrid(len(interleaved), height=1.8)
    for axes, row in zip(panels.axes, interleaved, strict=True):
        preview = context.results.load_preview(preprocessing, rows.ids[row])
        image, (height, width) = preview["image"], preview["pixel_mm"]
        low, high = np.percentile(image, [0.5, 99.5])
        axes.imshow(image, cmap="gray", vmin=low, vmax=high, aspect=height / width, interpolation="none")
        y, x = (np.arange(-1, length + 1) for length in image.shape)
        axes.contour(x, y, np.pad(preview["region"], 1), [0.5], colors="#ffb000", linewidths=1)
        axes.set(xlim=(-0.5, image.shape[1] - 0.5), ylim=(image.shape[0] - 0.5, -0.5))
        axes.set_axis_off()
        axes.set_title(shorten_label(f"{rows.sites[row]}: {rows.ids[row]}", panels.width + 0.3), size=9)
    note = (
        f"A few rows, taken from each site in turn: the axial slice of {preview['sequence']} with most of the region, "
        f"after the spatial steps of {preprocessing}. Check that each outline lies on its target."
    )
    return Plot(panels, "Regions on their scans", note)


def _normalize_quantiles(context: ReportContext, preprocessing: str, row_id: str) -> FloatArray:
    preview = context.results.load_preview(preprocessing, row_id)
    fit = context.design.learned.get((preprocessing, context.design.splits.final))
    maps = build_intensity_maps(
        context.design.source_data.summaries[preprocessing][row_id], fit.learned["templates"] if fit else {}
    )
    return maps[preview["sequence"]](preview["quantiles"])


def _plot_histograms(context: ReportContext, preprocessings: list[str]) -> Plot:
    ids, (legend, masks) = context.cohort.rows.ids, group_by_colour(context.cohort.rows.sites)
    samples = [ids[mask][sample_indices(int(mask.sum()), _MAX_SCANS_PER_SITE)].tolist() for mask in masks.values()]
    panels = PanelGrid(len(preprocessings), columns=3, height=1.7, legend=legend)
    for axes, name in zip(panels.axes, preprocessings, strict=True):
        quantiles = [np.array([_normalize_quantiles(context, name, row_id) for row_id in sample]) for sample in samples]
        edges = np.histogram_bin_edges(np.vstack(quantiles), _BIN_COUNT)
        for colour, scans in zip(masks, quantiles, strict=True):
            cumulative = np.mean([np.interp(edges, scan, np.linspace(0, 1, len(scan))) for scan in scans], axis=0)
            axes.plot((edges[1:] + edges[:-1]) / 2, np.diff(cumulative), color=colour)
        axes.set(title=shorten_label(name, 2.4), xlabel="Intensity", yticks=[])
    panels.axes[0].set_ylabel("Share of voxels")
    note = join_text(
        f"The first sequence, within the brain mask if there is one, averaged over up to {_MAX_SCANS_PER_SITE} rows of",
        "each site. Curves that coincide mean that intensities are on one scale; texture may still differ.",
        len(context.results.previewed_preprocessings) > len(preprocessings)
        and "The first preprocessing is drawn with those that ranked first.",
    )
    return Plot(panels, "Intensities by site, after each preprocessing", note)
