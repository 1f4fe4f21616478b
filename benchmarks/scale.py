"""Time and memory of whole runs as a study grows: python -m benchmarks.scale

Each study runs in a new home, at each fraction of the full size. The cells are real but cheap, one logistic regression
on one split, so that Harmon's own cost a cell is what shows. The first row is the cost of starting at all.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks.commands import print_header, print_row, read_stage_seconds, time_run
from benchmarks.table_studies import build_ridge_models, simulate_study, write_study_file
from harmon.core.units import Operation, Unit
from harmon.io.export import stack_blocks
from harmon_flows.services.dask_cluster import DaskCluster
from harmon_tasks.dispatch import dispatch_units
from harmon_tasks.store import Store

STAGES = ("evaluate", "choose", "report", "track")
_SMALL_COHORT = (60, 12)


def write_study(directory: Path, cells: int, patients: int, features: int) -> Path:
    settings = simulate_study(directory, patients, features, sites=3)
    settings["grid"]["model"] = build_ridge_models(cells // 2)
    return write_study_file(settings | {"evaluation": {"scheme": "holdout", "split": [0.5, 0.25, 0.25]}}, directory)


def measure_run(cells: int, patients: int, features: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        timing = time_run(write_study(directory, cells, patients, features))
        units = json.loads((directory / "out/summary.json").read_text())["units"]["computed"]
        stages = read_stage_seconds(directory / "home")
        times = [f"{value:.1f}" for value in (timing.seconds, *(stages[name] for name in STAGES))]
    return [
        f"{cells:,}",
        f"{patients:,} x {features:,}",
        f"{units:,}",
        *times,
        f"{timing.driver_memory:.2f}",
        f"{timing.total_memory:.2f}",
    ]


def time_dispatch(count: int = 1000) -> float:
    """For one unit that computes nothing. Workers fraction these cores, so a real cluster should need less."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HARMON_HOME"] = scratch
        empty_operation, store = Operation(stack_blocks, ()), Store(scratch)
        with DaskCluster(None, None) as cluster:
            for size in (20, count):  # the first round warms the workers up
                units, started = [Unit(empty_operation, {}, {"parts": []}) for _ in range(size)], time.perf_counter()
                dispatch_units(units, store, cluster.get_client, lambda *_: None)
            return (time.perf_counter() - started) / count


def print_estimates() -> None:
    overhead = time_dispatch()
    print(f"\nDispatching a unit takes {1000 * overhead:.1f} ms. Estimated speed-up of a stage with enough units:")
    print_header("Seconds a unit", "100 workers", "1,000 workers")
    for seconds in (0.01, 0.1, 1, 10):
        print_row(seconds, *(f"{min(workers, seconds / overhead):,.0f}" for workers in (100, 1000)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=5000)
    parser.add_argument("--patients", type=int, default=2500)
    parser.add_argument("--features", type=int, default=10_000)
    parser.add_argument(
        "--fractions", type=float, nargs="+", default=[0.2, 1], help="of the cells, and of the features"
    )
    sizes = parser.parse_args()
    studies = [
        (2, *_SMALL_COHORT),
        *((2 * round(fraction * sizes.cells / 2), *_SMALL_COHORT) for fraction in sizes.fractions),
        *((2, sizes.patients, round(fraction * sizes.features)) for fraction in sizes.fractions),
    ]
    header = ["Cells", "Patients x features", "Units", "Total (s)", *STAGES, "Driver (GB)", "All processes (GB)"]
    print_header(*header)
    for study in studies:
        print_row(*measure_run(*study))
    print_estimates()


if __name__ == "__main__":
    main()
