"""Each stage at ten times the patients, features, cells or voxels: python -m benchmarks.growth

In one process, on one thread. A stage's time is the sum over its units. Its memory is the most that any one of them
allocates through Python and NumPy, from a second pass, since tracing slows it.
"""

import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.commands import print_header, print_row
from benchmarks.table_studies import build_ridge_models, simulate_study, write_study_file
from harmon.core.executor import SerialExecutor
from harmon.core.units import Unit
from harmon.report import write_report
from harmon.results import outputs
from harmon.simulation.scans import simulate_scans
from harmon.workflow.execution import evaluate_design, load_design
from harmon.workflow.plan import Plan


class ProfilingExecutor(SerialExecutor):
    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)
        self.peaks: dict[str, float] = defaultdict(float)

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        tracemalloc.reset_peak()
        started, allocated = time.process_time(), tracemalloc.get_traced_memory()[0]
        yield
        self.seconds[name] += time.process_time() - started
        self.peaks[name] = max(self.peaks[name], (tracemalloc.get_traced_memory()[1] - allocated) / 1e6)

    def run_unit(self, unit: Unit) -> bytes:
        with self.measure_stage(unit.operation.name):
            return super().run_unit(unit)


def prepare_table_study(
    directory: Path, patients: int = 300, features: int = 200, cells: int = 4
) -> Callable[[ProfilingExecutor], None]:
    settings = simulate_study(directory, patients, features)
    settings["grid"]["model"] = build_ridge_models(cells // 2)
    study = write_study_file(settings, directory)

    def run(executor: ProfilingExecutor) -> None:
        with executor.measure_stage("read and plan"):
            design = load_design(study)
            Plan(design)
        results = evaluate_design(design, executor)
        with executor.measure_stage("write tables"):
            outputs.write_tables(results, directory / "out")
        with executor.measure_stage("write report"):
            executor.failures |= write_report(results, directory / "out")

    return run


def prepare_scan_study(directory: Path, coarseness: float) -> Callable[[ProfilingExecutor], Any]:
    table = simulate_scans(directory / "scans", patients=2, scanners=2, coarseness=coarseness)
    settings = {
        "cohort": {"table": str(table), "id": "patient", "site": "site"},
        "images": {"sequences": ["t1"], "mask": "tumour", "brain_mask": "brain"},
        "grid": {"preprocessing": ["zscore", "whitestripe", "fcm", "gmm", "kde", "nyul"]},
    }
    study = write_study_file(settings, directory)
    return lambda executor: load_design(study, executor, "extract")


def measure_stages(prepare_study: Callable[..., Callable[[ProfilingExecutor], Any]], **size: float) -> dict[str, str]:
    timing, tracing = ProfilingExecutor(), ProfilingExecutor()
    with tempfile.TemporaryDirectory() as scratch:
        run = prepare_study(Path(scratch), **size)
        with threadpool_limits(1):
            run(timing)
        tracemalloc.start()
        run(tracing)
        tracemalloc.stop()
    if timing.failures:
        raise SystemExit(f"{size}: {timing.failures}")
    return {name: f"{seconds:.2f} s, {tracing.peaks[name]:.1f} MB" for name, seconds in timing.seconds.items()}


def print_growth(prepare_study: Callable[..., Any], sizes: dict[str, dict[str, float]]) -> None:
    measure_stages(prepare_study, **next(iter(sizes.values())))  # imports and compiles
    columns = [measure_stages(prepare_study, **size) for size in sizes.values()]
    print_header("Stage", *sizes)
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    larger = {"3,000 patients": {"patients": 3000}, "2,000 features": {"features": 2000}, "40 cells": {"cells": 40}}
    print_growth(prepare_table_study, {"300 patients, 200 features, 4 cells": {}} | larger)
    print_growth(
        prepare_scan_study, {"2 scans": {"coarseness": 1.4}, "10 times the voxels": {"coarseness": 1.4 / 10 ** (1 / 3)}}
    )
