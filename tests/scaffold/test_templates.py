import json

import jsonschema
import numpy as np
import pandas as pd
import pytest

from harmon.config.study_file import load_study
from harmon.config.yaml_file import YamlFile
from harmon.workflow.execution import load_design
from harmon_flows.cli import run_command
from tests.support import simulate_small_tables


def test_the_draft_from_a_table_runs_unedited(tmp_path):
    simulated = simulate_small_tables()
    table = pd.DataFrame(simulated.cohort | simulated.features).rename(
        columns={"patient": "Case ID", "centre": "Site: #"}
    )
    table.assign(Comment="fine", months=range(90)).to_csv(tmp_path / "my data.csv", sep=";", decimal=",")
    arguments = ["init", str(tmp_path / "my data.csv"), "--out", str(tmp_path / "study")]
    assert run_command(arguments) == 0
    cohort = load_design(tmp_path / "study" / "study.yaml").cohort
    assert (
        load_design(tmp_path / "study" / "study.yaml").get_features("features").feature_names.tolist()
        == list(simulated.features)[1:]
    )
    assert (cohort.classes, list(cohort.rows.clinical)) == (("low", "high"), ["age", "sex"])
    assert run_command(arguments) == 2


SIMULATED = simulate_small_tables()
COHORT, FEATURES = pd.DataFrame(SIMULATED.cohort), pd.DataFrame(SIMULATED.features)
FEATURES = FEATURES.rename(columns={"original_glcm_Feature2": "original_glcm_Id"})
NOISE = np.random.default_rng(0).gamma(2, 300, 90).round()


def draft_and_validate(directory, *options, **sheets):
    with pd.ExcelWriter(directory / "data.xlsx") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=1)
    assert run_command(["init", str(directory / "data.xlsx"), *options, "--out", str(directory)]) == 0
    study = directory / "study.yaml"
    schema = directory / study.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.Draft7Validator(json.loads(schema.read_text())).validate(YamlFile(study).content)
    design = load_design(study)
    assert design.get_features("features").feature_names.tolist() == list(FEATURES)[1:]
    return design.study.settings


def test_a_numeric_column_outside_the_feature_block_is_excluded(tmp_path):
    table = COHORT.assign(**{"Tumour site": ["left", "right"] * 45, "Nachsorge": NOISE}).merge(FEATURES)
    settings = draft_and_validate(
        tmp_path, Data=table.assign(KPS=NOISE % 7), Notes=pd.DataFrame({"Read me": ["From May"]})
    )
    assert (settings.cohort.site, settings.outcome.columns, settings.outcome.positive) == ("centre", ("grade",), "high")


def test_survival_on_one_sheet_and_features_on_another(tmp_path):
    cohort = COHORT.drop(columns="grade").assign(PFS_days=NOISE / 2, OS_days=NOISE, OS_status=["Dead", "Alive"] * 45)
    settings = draft_and_validate(tmp_path, Radiomics=FEATURES, Clinical=cohort)
    assert (settings.cohort.sheet, settings.outcome.columns) == ("Clinical", ("OS_days", "OS_status"))


def test_features_in_a_second_file(tmp_path):
    FEATURES.assign(grade=COHORT.grade, age=COHORT.age).to_csv(tmp_path / "f.csv")
    draft_and_validate(tmp_path, "--features", str(tmp_path / "f.csv"), Data=COHORT)


def test_patient_and_region_columns_form_the_id(tmp_path):
    table = COHORT.merge(FEATURES).drop(columns="patient")
    table = table.assign(INFO_PatientName=[f"P{row // 2}" for row in range(90)], INFO_NameOfRoi=["T", "N"] * 45)
    cohort = draft_and_validate(tmp_path, Data=table).cohort
    assert (cohort.id, cohort.patient) == (("INFO_PatientName", "INFO_NameOfRoi"), "INFO_PatientName")


@pytest.mark.parametrize(
    ("columns", "sequences", "n4"),
    [
        (["T1 post", "T2_FLAIR", "T1w"], {"t1c": "T1 post", "flair": "T2_FLAIR", "t1": "T1w"}, True),
        (["CT path"], {"ct": "CT path"}, False),
        (["Image"], {"scan1": "Image"}, False),
    ],
)
def test_a_table_of_paths_gives_a_study_of_scans(tmp_path, columns, sequences, n4):
    paths = {name: COHORT.patient + f"/{name}.nii.gz" for name in [*columns, "Brain mask", "Tumour seg"]}
    COHORT.assign(date="01/02/2020", weight=NOISE, **paths).to_csv(tmp_path / "cohort.csv", index=False)
    assert run_command(["init", str(tmp_path / "cohort.csv"), "--out", str(tmp_path)]) == 0
    study = load_study(tmp_path / "study.yaml")
    images = study.settings.images
    assert (images.sequences, images.mask, images.brain_mask) == (sequences, "Tumour seg", "Brain mask")
    assert {spec.n4 for spec in study.preprocessing_specs.values()} == {n4}
    assert (study.settings.cohort.id, study.settings.outcome.label) == (("patient",), "grade")
    assert study.name.endswith("-cohort")


def test_a_table_without_features_or_site_suggests_the_features_option(tmp_path, capsys):
    for name, table in (("few", COHORT.assign(pixel_mm=NOISE)), ("siteless", FEATURES)):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        assert run_command(["init", str(tmp_path / f"{name}.csv"), "--out", str(tmp_path / name)]) == 0
        assert "--features" in capsys.readouterr().out
