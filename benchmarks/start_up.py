"""How long the quick commands take, beside an empty Prefect flow: python -m benchmarks.start_up"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.commands import print_header, print_row, time_module, time_run
from benchmarks.table_studies import keep_first_class, load_public_study, simulate_study, write_study_file

ROUNDS = 3
NEW, USED = "new home", "used home"


def time_commands(directory: Path) -> Iterator[tuple[str, str, float]]:
    """Each command, the home that it starts services in, and its seconds."""
    (directory / "empty").mkdir()
    for home in (NEW, USED):
        yield "Empty Prefect flow", home, time_module("benchmarks.empty_flow", home=directory / "empty").seconds
    settings = keep_first_class(load_public_study("glioma"))
    settings["grid"] |= {"harmonization": ["combat"], "model": ["logistic"]}
    for seed, home in enumerate((NEW, USED)):
        yield "`run`, one cell", home, time_run(write_study_file(settings | {"seed": seed}, directory)).seconds
    time_run(study := write_study_file(load_public_study("glioma"), directory))
    yield "`run`, 20 cells unchanged", USED, time_run(study).seconds
    yield (
        "`harmonize`",
        USED,
        time_module("harmon_flows", "harmonize", study, "--out", directory / "h", home=directory / "home")[0],
    )
    tables = settings["cohort"]["table"], "--features", settings["grid"]["preprocessing"]["published"]["table"]
    simulate_study(directory)
    commands = [
        ("--help",),
        ("init", directory / "cohort.csv", "--features", directory / "features.parquet", "--out", directory / "draft"),
        ("check", study),
        ("predict", directory / "out/model", *tables, "--out", directory / "scores.csv"),
        ("store",),
        ("prune",),
    ]
    for command in commands:
        yield f"`{command[0]}`", "", time_module("harmon_flows", *command, home=directory / "home").seconds


if __name__ == "__main__":
    timings: dict[tuple[str, str], list[float]] = {}
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as scratch:
            for name, home_state, seconds in time_commands(Path(scratch)):
                timings.setdefault((name, home_state), []).append(seconds)
    print_header(f"Median of {ROUNDS}", "Time", "In empty flows")
    for (name, home_state), times in timings.items():
        ratio = f"{median(times) / median(timings['Empty Prefect flow', home_state]):.2f}" if home_state else ""
        print_row(f"{name}, {home_state}" if home_state else name, f"{median(times):.1f} s", ratio)
