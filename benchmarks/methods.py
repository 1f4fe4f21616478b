"""CPU seconds of one cell with each model, selector, harmonizer and sampler: python -m benchmarks.methods

On one thread, with one hold-out split and 10 trials; the second of two runs, so that imports do not count.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.commands import print_header, print_row
from benchmarks.table_studies import simulate_study, write_study_file
from harmon.core.executor import SerialExecutor
from harmon.harmonizers import HARMONIZERS
from harmon.modeling.models import get_models
from harmon.modeling.samplers import SAMPLERS
from harmon.modeling.selectors import SELECTORS
from harmon.workflow.execution import load_design
from harmon.workflow.plan import Plan

SHAPES = ((120, 60), (1200, 600))
SURVIVAL, CLASSES = {"time": "months", "event": "died"}, {"label": "kind"}


def iterate_variants() -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """A name, and how the grid and the other blocks differ from logistic regression with no harmonization."""
    yield from ((f"Model `{name}`", {"model": [name]}, {}) for name in get_models("binary"))
    yield from ((f"Survival `{name}`", {"model": [name]}, {"outcome": SURVIVAL}) for name in get_models("survival"))
    yield "Three classes", {}, {"outcome": CLASSES}
    yield from ((f"Selector `{name}`", {"feature_selection": [name]}, {}) for name in SELECTORS if name != "none")
    yield from ((f"Harmonizer `{name}`", {"harmonization": [name]}, {}) for name in HARMONIZERS if name != "none")
    yield from ((f"Sampler `{name}`", {}, {"search": {"sampler": name, "trials": 10}}) for name in SAMPLERS)


def time_cell(settings: dict[str, Any], directory: Path, grid: dict[str, Any], blocks: dict[str, Any]) -> float:
    variant = settings | blocks | {"evaluation": {"scheme": "holdout", "split": [0.5, 0.25, 0.25]}}
    variant["cohort"] = settings["cohort"] | {"acquisition": ["thickness"]}
    variant["grid"] = settings["grid"] | {"harmonization": ["none"], "model": ["logistic"]} | grid
    [cell], executor = Plan(load_design(write_study_file(variant, directory))).cells.values(), SerialExecutor()
    with threadpool_limits(1):
        started = time.process_time()
        executor.compute(cell.units)
        seconds = time.process_time() - started
    if executor.failures:
        raise SystemExit(f"{grid} {blocks}: {executor.failures}")
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        directories = Path(small), Path(large)
        studies = [
            (simulate_study(directory, *shape), directory) for directory, shape in zip(directories, SHAPES, strict=True)
        ]
        print_header("CPU seconds", *(f"{rows:,} x {columns}" for rows, columns in SHAPES))
        for name, *changes in iterate_variants():
            time_cell(*studies[0], *changes)
            print_row(name, *(f"{time_cell(*study, *changes):.2f}" for study in studies))
