"""Times whole commands, as a user waits for them."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psutil

SHARED_DIRECTORY = Path(__file__).parents[2] / "shared"


class Timing(NamedTuple):
    """Memory is in resident GB at its peak, sampled four times a second."""

    seconds: float
    output: str
    driver_memory: float
    largest_memory: float
    total_memory: float
    worker_seconds: float
    """The CPU time of Dask's workers."""


def time_module(*arguments: object, home: Path) -> Timing:
    """Runs a module, with embedded services."""
    environment = {
        name: v for name, v in os.environ.items() if not name.startswith(("HARMON_STORE", "PREFECT_", "MLFLOW_"))
    }
    environment |= {"HARMON_HOME": str(home), "PREFECT_HOME": str(home / "prefect")}
    command, memory, worker_seconds = [sys.executable, "-m", *map(str, arguments)], [[0.0]], {}
    started, process = time.perf_counter(), psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=0.25)[0]
            break
        with suppress(psutil.Error):
            members = [process, *process.children(recursive=True)]
            memory.append([member.memory_info().rss / 1e9 for member in members])
            worker_seconds |= {m.pid: sum(m.cpu_times()[:2]) for m in members if _is_worker(m)}
    seconds = time.perf_counter() - started
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{output}")
    peaks = max(sizes[0] for sizes in memory), max(map(max, memory)), max(map(sum, memory))
    return Timing(seconds, output, *peaks, sum(worker_seconds.values()))


def _is_worker(process: psutil.Process) -> bool:
    """A forked worker has its parent's command line."""
    command = process.cmdline()
    return "--multiprocessing-fork" in command or command == psutil.Process(process.ppid()).cmdline()


def time_run(study: Path, *options: object, home: str = "home") -> Timing:
    """The home and the results, in ``out``, are beside the study file."""
    return time_module("harmon_flows", "run", study, "--out", study.parent / "out", *options, home=study.parent / home)


def time_run_and_scripts(study: Path, *scripts: tuple[object, ...]) -> tuple[Timing, list[Timing]]:
    """Time Harmon before and after each script, since its runs are too short to average out noise.

    Each has a new home. Their mean time is returned, and the scripts' timings.
    """
    runs, script_timings = [time_run(study)], []
    for script in scripts:
        script_timings.append(time_module(*script, home=study.parent / "home"))
        runs.append(time_run(study, home=f"home-{len(runs)}"))
    return runs[0]._replace(seconds=mean(run.seconds for run in runs)), script_timings


def read_stage_seconds(home: Path) -> dict[str, float]:
    """Of the one run in this home, as Prefect recorded them."""
    query = "select name, 86400 * (julianday(end_time) - julianday(start_time)) from task_run"
    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        return {name.partition("-")[0]: seconds for name, seconds in database.execute(query)}


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" + "|--:" * (len(names) - 1) + "|")


def print_row(*values: object) -> None:
    print("|", " | ".join(map(str, values)), "|", flush=True)
