"""A two-site cohort made from one public glioma's four 1 mm sequences, for ``benchmarks.scans``."""

from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from joblib import Parallel, delayed

from benchmarks.commands import SHARED_DIRECTORY

SEQUENCES = ("t1", "t1c", "t2", "flair")
_GAMMAS = {"A": 1.0, "B": 0.9}


def write_cohort(directory: Path, patient_count: int, shrink: int = 1) -> None:
    """Sites differ in contrast, patients in gain, noise and outline, and grades in the tumour's texture."""
    records = Parallel(n_jobs=-1, prefer="threads")(
        delayed(_write_patient)(directory, n, shrink) for n in range(patient_count)
    )
    pd.DataFrame(records).to_csv(directory / "cohort.csv", index=False)


def _write_patient(directory: Path, number: int, shrink: int) -> dict[str, str]:
    patient, site, is_high, rng = f"P{number:03}", "AB"[number % 2], number % 4 > 1, np.random.default_rng(number)
    images = {
        name: sitk.ReadImage(SHARED_DIRECTORY / "data" / "glioma_mr" / f"{name}.nii.gz")[::shrink, ::shrink, ::shrink]
        for name in (*SEQUENCES, "tumour")
    }
    arrays = {name: sitk.GetArrayFromImage(image).astype(np.float32) for name, image in images.items()}
    tumour = arrays["tumour"] > 0
    projections = np.argwhere(tumour) @ rng.normal(size=3)
    tumour[tumour] = projections > np.quantile(projections, rng.uniform(0, 0.2))
    arrays["tumour"], texture_sd = tumour, rng.normal(0.06 if is_high else 0.04, 0.01)
    for name in SEQUENCES:
        voxels, brain = arrays[name], arrays[name] > 0
        voxels[tumour] *= np.exp(texture_sd * rng.normal(size=tumour.sum()))
        level = np.median(voxels[brain])
        signal = level * (voxels[brain] / level) ** _GAMMAS[site] * rng.uniform(0.7, 1.4)
        voxels[brain] = np.maximum(signal + rng.normal(0, 3, brain.sum()), 1)
    (directory / patient).mkdir()
    for name, voxels in arrays.items():
        image = sitk.GetImageFromArray(voxels.clip(0).astype(np.int16))
        image.CopyInformation(images[name])
        sitk.WriteImage(image, directory / patient / f"{name}.nii.gz")
    paths = {name: f"{patient}/{name}.nii.gz" for name in arrays}
    return {"patient": patient, "site": site, "grade": "high" if is_high else "low", **paths}
