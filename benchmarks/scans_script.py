"""An image study with intensity-normalization, PyRadiomics and scikit-learn: the baseline of ``benchmarks.scans``.

It is optimized: all cores, each scan read once, FCM once a patient, GMM on a sample, Nyul from percentiles computed
once, cropped images, shape once. It reads the folds, the search space and the trials from the study file.
Run as ``python -m benchmarks.scans_script STUDY OUT``, it writes its feature tables and prints its scores as JSON.
"""

import json
import sys
import time
from pathlib import Path

import intensity_normalization as inorm
import numpy as np
import pandas as pd
import SimpleITK as sitk
from joblib import Parallel, delayed
from scipy import ndimage
from sklearn.mixture import GaussianMixture

from benchmarks.ordinary_script import run_searches, summarize_scores
from harmon.config.study_file import load_study
from harmon.isolated import PYRADIOMICS, SCRIPT_DIRECTORY
from harmon.workflow.study_run import create_run

WHITE_MATTER_RANK = {"t1": 2, "t1c": 2, "t2": 0, "flair": 1}


def compute_features(voxels, mask, sequence, *, shape_only=False):
    """PyRadiomics runs in its own environment, in one subprocess for each worker."""
    result = PYRADIOMICS.call(
        SCRIPT_DIRECTORY / "pyradiomics_calls.py",
        "extract_features",
        voxels=voxels,
        mask=sitk.GetArrayFromImage(mask),
        spacing=mask.GetSpacing(),
        settings={"binCount": 32, "additionalInfo": False},
        classes=["shape"] if shape_only else ["firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"],
        image_types={},
    )
    return {f"{sequence}_{name}": value for name, value in result["features"].items()}


def normalize_crop(normalize, sample, crop, **settings):
    """Fit on `sample` and map only `crop`, not the whole scan."""
    values = np.append(sample, crop)
    return normalize(values, np.arange(values.size) < sample.size, **settings)[sample.size :].reshape(crop.shape)


def process_patient(files):
    """Return one patient's features by normalization, and the mask, crops and percentiles that Nyul needs."""
    full_mask = sitk.ReadImage(files.masks["mask"], sitk.sitkUInt8) > 0
    (box,) = ndimage.find_objects(sitk.GetArrayViewFromImage(full_mask))
    mask = full_mask[box[::-1]]
    scans = {n: sitk.GetArrayFromImage(sitk.ReadImage(path, sitk.sitkFloat32)) for n, path in files.sequences.items()}
    brain = scans["t1"] > 0
    white_matter = inorm.tissue_membership(scans["t1"][brain])[..., 2]
    shape = compute_features(scans["t1"][box], mask, "", shape_only=True)
    features_by_method, crops = {"nyul": {name + key: value for name in scans for key, value in shape.items()}}, {}
    for name, voxels in scans.items():
        inside, crop, modality = voxels[voxels > 0], voxels[box].copy(), name.removesuffix("c")
        sample = np.random.default_rng(0).choice(inside, 50_000)[:, None]
        means = np.sort(GaussianMixture(3, random_state=0).fit(sample).means_.ravel())
        versions = {
            "none": crop,
            "gmm": crop / means[WHITE_MATTER_RANK[name]],
            "fcm": normalize_crop(inorm.fcm, voxels[brain], crop, membership=np.pad(white_matter, (0, crop.size))),
            "zscore": normalize_crop(inorm.zscore, inside, crop),
            "kde": normalize_crop(inorm.kde, inside, crop, modality=modality),
            "whitestripe": normalize_crop(inorm.whitestripe, inside, crop, modality=modality),
        }
        for key, version in versions.items():
            features_by_method.setdefault(key, features_by_method["nyul"].copy()).update(
                compute_features(version, mask, name)
            )
        crops[name] = crop, np.percentile(inside, range(101))
    return features_by_method, mask, crops


def compute_nyul_features(shape, mask, crops, normalizers):
    """A scan's 101 percentiles have the same landmarks as the scan, so they replace it."""
    row = dict(shape)
    for name, (crop, percentiles) in crops.items():
        row |= compute_features(normalize_crop(normalizers[name], percentiles, crop), mask, name)
    return row


def build_feature_tables(design, parallel):
    """Return the feature table of each normalization, for each fold."""
    ids, folds = design.cohort.rows.ids, design.splits.all_folds
    patients = parallel(delayed(process_patient)(design.source_data.scan_files[row]) for row in ids)
    tables = {key: [pd.DataFrame([p[0][key] for p in patients], ids)] * len(folds) for key in patients[0][0]}
    for number, fold in enumerate(folds):
        normalizers = {
            name: inorm.nyul.fit([patients[row][2][name][1] for row in fold.train]) for name in patients[0][2]
        }
        rows = parallel(
            delayed(compute_nyul_features)(by_method["nyul"], mask, crops, normalizers)
            for by_method, mask, crops in patients
        )
        tables["nyul"][number] = pd.DataFrame(rows, ids)
    return tables


def compute_scores(design, tables, parallel):
    grid, folds, sites = design.study.grid, design.splits.all_folds, design.cohort.rows.sites
    codes, y, trials = (
        np.unique(sites, return_inverse=True)[1],
        design.cohort.outcome.target,
        design.study.settings.search.trials,
    )
    results = parallel(
        delayed(run_searches)(
            np.column_stack([codes, table]),
            1,
            y,
            sites,
            cell.harmonization != "none",
            [grid.model[cell.model]],
            fold,
            trials,
        )
        for cell in grid.cells
        for fold, table in zip(folds, tables[cell.preprocessing], strict=True)
    )
    return summarize_scores([[result for [result] in results[fold :: len(folds)]] for fold in range(len(folds) - 1)])


if __name__ == "__main__":
    study, output_directory = map(Path, sys.argv[1:])
    design, start_time = create_run(load_study(study), "run").design, time.perf_counter()
    with Parallel(n_jobs=-1) as parallel:
        tables = build_feature_tables(design, parallel)
        image_seconds = time.perf_counter() - start_time
        scores = compute_scores(design, tables, parallel)
    output_directory.mkdir()
    for name, by_fold in tables.items():
        by_fold[-1].to_csv(output_directory / f"{name}.csv")
    print(json.dumps(scores | {"image_seconds": image_seconds}))
