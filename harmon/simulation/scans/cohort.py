"""Assigns patients to scanners and writes their files."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from harmon.core.errors import InputError
from harmon.imaging.itk import to_itk
from harmon.imaging.volume import Volume
from harmon.io.export import to_columns, write_csv
from harmon.simulation.scans.anatomy import simulate_head
from harmon.simulation.scans.scanners import SCANNERS, Scanner
from harmon.simulation.scans.writing import write_series


def simulate_scans(
    output_directory: Path | str,
    *,
    patients: int = 72,
    scanners: int = 4,
    signal: float = 4.0,
    imbalance: float = 0.0,
    coarseness: float = 1.0,
    seed: int = 0,
) -> Path:
    """Write a T1 series, a tumour mask and a brain mask for each patient, and return the path of `cohort.csv`.

    Parameters
    ----------
    output_directory : path
        Must be absent or empty.
    patients, scanners : int
        Patients are divided equally among 1 to 4 scanners, one per site.
    signal : float
        The difference in tumour texture between the grades, in within-grade standard deviations. 0 means none.
    imbalance : float
        From 0, where every site has equally many of each grade, to 1, where each site has only one.
    coarseness : float
        Multiplies the voxel sizes, which at 1 are about 3 x 3 x 5 mm.
    """
    output_directory = Path(output_directory)
    if not 1 <= scanners <= min(len(SCANNERS), patients) or not 0 <= imbalance <= 1 or not 0.3 <= coarseness <= 2.5:
        raise InputError(
            f"cannot simulate {patients=}, {scanners=}, {imbalance=}, {coarseness=}. Choose 1 to {len(SCANNERS)} "
            "scanners with a patient or more each, an imbalance from 0 to 1 and a coarseness from 0.3 to 2.5."
        )
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory}: is not empty. Choose a new directory for the simulated scans.")
    rng, rows = np.random.default_rng(seed), []
    for site, patient_indices in enumerate(np.array_split(np.arange(patients), scanners)):
        high_grade_count = round(len(patient_indices) * (1 + imbalance * (-1) ** site) / 2)
        for index, rank in zip(patient_indices.tolist(), rng.permutation(len(patient_indices)), strict=True):
            scanner, high_grade = SCANNERS[site], rank < high_grade_count
            rows.append(_simulate_patient(output_directory, index, scanner, high_grade, signal, coarseness, seed))
    cohort_path = output_directory / "cohort.csv"
    write_csv(cohort_path, to_columns(rows))
    return cohort_path


def _simulate_patient(
    output_directory: Path, index: int, scanner: Scanner, high_grade: bool, signal: float, coarseness: float, seed: int
) -> dict[str, object]:
    patient, rng, grid = f"P{index + 1:03}", np.random.default_rng([seed, index, 1]), scanner.build_grid(coarseness)
    head = simulate_head(grid, rng.normal(signal / 2 if high_grade else -signal / 2), rng)
    paths = {"t1": f"{patient}/t1", "tumour": f"{patient}/tumour.nii.gz", "brain": f"{patient}/brain.nii.gz"}
    write_series(output_directory / paths["t1"], scanner.acquire(head.tissue, rng), grid, scanner, patient, seed)
    for name, mask in {"tumour": head.tumour, "brain": head.brain}.items():
        sitk.WriteImage(to_itk(Volume(mask, grid)), output_directory / paths[name])
    return {
        "patient": patient,
        "site": scanner.site,
        "scanner": f"{scanner.manufacturer} {scanner.model}",
        "grade": "high" if high_grade else "low",
        "age": int(np.clip(rng.normal(56, 12), 20, 88)),
        "sex": rng.choice(["F", "M"]),
        **paths,
    }
