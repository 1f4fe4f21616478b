"""One worker against two, in a short study and one of five minutes: python -m benchmarks.workers

Busy is the workers' CPU time, as a fraction of their number times the whole command's time in a new home.
"""

import tempfile
from itertools import product
from pathlib import Path

from benchmarks.commands import print_header, print_row, time_run
from benchmarks.table_studies import load_public_study, write_study_file

if __name__ == "__main__":
    print_header("Lung cohort, 20 cells", "Workers", "Time", "Faster than one by", "Busy")
    one_worker_seconds: dict[int, float] = {}
    for trials, workers in product((20, 180), (1, 2)):
        with tempfile.TemporaryDirectory() as scratch:
            study = write_study_file(load_public_study("lung") | {"search": {"trials": trials}}, Path(scratch))
            timing = time_run(study, "--workers", workers)
        speedup = f"{one_worker_seconds[trials] / timing.seconds:.2f}" if trials in one_worker_seconds else ""
        one_worker_seconds.setdefault(trials, timing.seconds)
        utilization = f"{100 * timing.worker_seconds / workers / timing.seconds:.0f} %"
        print_row(f"{trials} trials", workers, f"{timing.seconds:.0f} s", speedup, utilization)
