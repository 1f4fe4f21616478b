"""Where the time of the benchmarks' whole runs goes, in a new home: python -m benchmarks.phases"""

import tempfile
from pathlib import Path

from benchmarks import scans
from benchmarks.commands import print_header, print_row, read_stage_seconds, time_run
from benchmarks.scans_cohort import write_cohort
from benchmarks.table_studies import BRIEF, COHORTS, build_study, write_study_file

STAGES = ("prepare scans", "split and extract", "evaluate", "choose", "report", "track")


def write_study(name: str, directory: Path) -> Path:
    if name != "scans":
        return write_study_file(build_study(name, directory), directory)
    write_cohort(directory, scans.PATIENTS)
    (directory / "scans.yaml").write_text(scans.STUDY)
    return directory / "scans.yaml"


if __name__ == "__main__":
    print_header("Seconds", "Total", "Starting and stopping", *STAGES, "CPU of both workers")
    for study in (*COHORTS, BRIEF, "scans"):
        with tempfile.TemporaryDirectory() as scratch:
            timing, stages = time_run(write_study(study, Path(scratch))), read_stage_seconds(Path(scratch) / "home")
        parts = timing.seconds, timing.seconds - sum(stages.values()), *map(stages.get, STAGES), timing.worker_seconds
        print_row(study, *("" if seconds is None else f"{seconds:.0f}" for seconds in parts))
