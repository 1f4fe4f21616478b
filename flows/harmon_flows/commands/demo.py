from pathlib import Path

from harmon.core.errors import InputError
from harmon.simulation.demo import write_demo
from harmon_flows.commands import run

_MARKER_FILE = ".harmon-demo"


def main(out: Path | None) -> int:
    output_directory = out or Path("harmon-demo")
    if (
        output_directory.exists()
        and not (output_directory / _MARKER_FILE).exists()
        and (output_directory.is_file() or any(output_directory.iterdir()))
    ):
        raise InputError(
            f"{output_directory}: is in use, and the demo would write into it. Choose a new directory with --out."
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / _MARKER_FILE).touch()
    print("Simulating scans from four hospitals.", flush=True)
    study = write_demo(output_directory)
    print(f"The study file is {study}.")
    return run.main(study, output_directory / "results")
