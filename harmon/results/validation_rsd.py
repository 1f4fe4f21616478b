"""The RSD of each feature on the validation rows, where a study tunes and chooses by it."""

from typing import Any

import numpy as np

from harmon.config.grid import Cell
from harmon.core.memo import memoize
from harmon.evaluation.measures import TransformerFit, build_harmonized_table, encode_groups
from harmon.results.results import StudyResults
from harmon.results.selection import FeaturePipeline
from harmon.statistics.rsd import compute_rsd_intervals


@memoize
def compute_validation_rsd(results: StudyResults) -> dict[FeaturePipeline, Any]:
    """Measure each feature pipeline's best cell, as in ``StudyResults.reproducibility``. Empty for other metrics."""
    if results.study.metric != "rsd":
        return {}
    best_cells = {FeaturePipeline.from_cell(cell): cell for cell in reversed(results.ranking)}
    return {name: _measure_cell(results, best_cells[name]) for name in results.reproducibility}


def _measure_cell(results: StudyResults, cell: Cell) -> dict[str, Any]:
    rows, transformers = results.design.get_features(cell.preprocessing), results.load_inner_transformers(cell)
    held_out = [rows.take(indices) for indices in results.design.splits.final.inner_validation]
    table, names = build_harmonized_table(list(map(TransformerFit, transformers, held_out, held_out, strict=True)))
    patients = encode_groups(np.concatenate([subset.patients for subset in held_out]))
    features, summary = compute_rsd_intervals(table, patients, results.study.settings.seed)
    return {"names": names, "features": features, "summary": summary}
