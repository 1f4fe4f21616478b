"""Scatter plots of two columns, or of the first two principal components."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from harmon.core.arrays import FloatArray, StringArray
from harmon.report.plotting.labels import shorten_label
from harmon.report.plotting.panels import PanelGrid, group_by_colour, sample_indices

MAX_Z_SCORE = 4
_MAX_POINTS = 1200
_MARKER_SYMBOLS = {"o": "●", "^": "▲", "s": "■", "D": "◆"}


class Projection(NamedTuple):
    points: FloatArray
    x_label: str
    y_label: str


def project_principal_components(table: FloatArray) -> Projection:
    """``table`` must have at least two columns, none of them constant, and no missing values."""
    scaled = table - table.mean(axis=0)
    scaled /= np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(table))
    scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=scaled)
    scaled -= scaled.mean(axis=0)
    left_vectors, singular_values, _ = randomized_svd(scaled.astype(np.float32), 2, random_state=0)
    explained = singular_values**2 / np.einsum("ij,ij", scaled, scaled)
    labels = f"Component 1 ({explained[0]:.0%} of variance)", f"Component 2 ({explained[1]:.0%})"
    return Projection(left_vectors * singular_values, *labels)


def draw_scatter(
    projections: Mapping[str, Projection], labels: StringArray, classes: StringArray | None = None, ticks: bool = True
) -> PanelGrid:
    """Draw one panel per projection. ``labels`` set the colours, and up to four ``classes`` set the markers."""
    (legend, colour_masks), sample = group_by_colour(labels), sample_indices(len(labels), _MAX_POINTS)
    marker_masks = {"o": np.ones(len(labels), bool)}
    if classes is not None and len(class_names := np.unique(classes).tolist()) <= len(_MARKER_SYMBOLS):
        markers = dict(zip(_MARKER_SYMBOLS, class_names, strict=False))
        marker_masks = {marker: classes == name for marker, name in markers.items()}
        legend |= {f"{_MARKER_SYMBOLS[marker]} {name}": "none" for marker, name in markers.items()}
    panels, size = PanelGrid(len(projections), columns=2, legend=legend), 3 if len(labels) > 300 else 5
    for axes, (title, projection) in zip(panels.axes, projections.items(), strict=True):
        for colour, colour_mask in sorted(colour_masks.items(), key=lambda item: -item[1].sum()):
            for marker, marker_mask in marker_masks.items():
                points = projection.points[sample[(colour_mask & marker_mask)[sample]]]
                axes.plot(*points.T, marker, color=colour, ms=size, mew=0, alpha=0.75)
        axes.set(title=shorten_label(title), xlabel=projection.x_label, ylabel=projection.y_label)
        if not ticks:
            axes.set(xticks=[], yticks=[])
    return panels
