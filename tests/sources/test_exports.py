"""Simulated features, laid out as other tools write them, give the features of the clean table."""

import csv
import subprocess

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from harmon.config.settings import FeatureTable
from harmon.io.radiomics_exports import find_metadata_columns
from harmon.io.table import Table
from harmon.isolated import PYRADIOMICS
from harmon.sources.table_source import list_feature_columns
from harmon.workflow.execution import load_design
from harmon_flows.cli import run_command
from tests.oracles.libraries import extract_with_pyradiomics
from tests.support import simulate_small_tables, write_study

CLEAN = pd.DataFrame(simulate_small_tables().features).set_index("patient")
DIAGNOSTICS = {
    "diagnostics_Configuration_Settings": "{'label': 1, 'distances': [1]}",
    "diagnostics_Mask-original_VoxelNum": np.arange(90) ** 2,
}
LIFEX = {
    "INFO_NameOfRoi": "'GTV",
    "INFO_ActualFrameDuration": np.arange(90) % 3 * 60.5,
    "PARAMS_ZSpatialResampling": np.arange(90) % 3 + 1.5,
    "PARAMS_BoundsRangeOfValueAfterDiscretisation(HU)": "1.0 <-> 64.0",
    "CHECK_Cluster(s)ToSmall": "",
    "TimePosition": 0,
    "zLocation[onlyFor2DROI]": "",
    "FEATURE RESULTS": "",
    "MORPHOLOGICAL_MaxIntensityCoor(IBSI:No)[vx]": "x1 y2 z3",
    "MORPHOLOGICAL_Centroid(IBSI:No)[vx]": "x1 y2 z3",
    "MORPHOLOGICAL_WeightedCenterOfMass(IBSI:No)[vx]": "x1 y2 z3",
    "INTENSITY-BASED-RIM_RIM-IntensityMin(IBSI:No)[Intensity]": "1.5|2.5|",
    "": "",
}


def write_batch_export(path):
    CLEAN.assign(Image=r"C:\scans\t1.nrrd", Mask="mask.nrrd", Label=1, **DIAGNOSTICS).to_csv(path)


def write_appended_runs(path):
    path.write_text("".join(CLEAN.assign(**DIAGNOSTICS)[start : start + 30].to_csv() for start in (0, 30, 60)))


def write_key_value_export(path):
    cases = enumerate(CLEAN.assign(**DIAGNOSTICS).reset_index().to_dict("records"))
    path.write_text("".join(f"Case-{n // 2 + 1}_{key}: {value}\n" for n, case in cases for key, value in case.items()))


def write_slicer_export(path):
    rows = [[*name.split("_", 2), *values] for name, values in CLEAN.assign(**DIAGNOSTICS).items()]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(
            [["Image type", "Feature Class", "Feature Name", *CLEAN.index], *rows]
        )


def write_lifex_export(path):
    CLEAN.assign(**LIFEX).rename(index="'{}".format).to_csv(path)


@pytest.mark.parametrize(
    "export", [write_batch_export, write_appended_runs, write_key_value_export, write_slicer_export, write_lifex_export]
)
def test_an_export_gives_the_clean_features(tmp_path, export):
    study = write_study(tmp_path)
    export(tmp_path / "features.csv")
    cohort, features = str(tmp_path / "cohort.csv"), str(tmp_path / "features.csv")
    assert run_command(["init", cohort, "--features", features, "--out", str(tmp_path)]) == 0
    for rows in (
        load_design(study).get_features("ready"),
        load_design(tmp_path / "study.yaml").get_features("features"),
    ):
        assert (rows.ids.tolist(), rows.feature_names.tolist()) == (list(CLEAN.index), list(CLEAN))
        np.testing.assert_array_equal(rows.features, CLEAN)


def test_check_lists_ignored_columns(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HARMON_HOME", str(tmp_path / "home"))
    study = write_study(tmp_path)
    CLEAN.assign(Label=1, serial=range(90)).to_csv(tmp_path / "features.csv")
    assert run_command(["check", str(study)]) == 0
    assert "extraction metadata: 'Label', 'serial'\n" in capsys.readouterr().out


def test_features_with_like_names_are_kept():
    assert not find_metadata_columns(["cm_info_corr1", "info_corr2"])
    assert not find_metadata_columns(
        ["MORPHOLOGICAL_CentreOfMassShift(IBSI:KLMA)[mm]", "GLCM_InverseVariance(IBSI:E8JP)"]
    )


@pytest.mark.oracle
def test_what_the_pyradiomics_command_writes(tmp_path):
    image = sitk.GetImageFromArray(np.random.default_rng(0).normal(0, 100, (8, 8, 8)))
    sitk.WriteImage(image, tmp_path / "image.nrrd")
    sitk.WriteImage(image > 0, tmp_path / "mask.nrrd")
    (tmp_path / "batch.csv").write_text("ID,Image,Mask\n007,image.nrrd,mask.nrrd\n")
    expected = extract_with_pyradiomics(image, image > 0, {})
    single = ["image.nrrd", "mask.nrrd"]
    for key, arguments in (("ID", ["batch.csv", "-f", "csv"]), ("Image", single)):
        main = "from radiomics.scripts import parse_args; parse_args()"
        command = [PYRADIOMICS.python_executable, "-c", main, *arguments, "-o", f"{key}.csv"]
        subprocess.run(command, cwd=tmp_path, check=True)
        table = Table.read(tmp_path / f"{key}.csv", [key])
        names = list_feature_columns(table, FeatureTable(table=tmp_path), [key])
        assert dict(zip(names, table.get_numbers(names)[0], strict=True)) == pytest.approx(expected, rel=1e-9)
