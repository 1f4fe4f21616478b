import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from docs.write_reference import PAGE_PATH, render_page
from harmon.config.field_descriptions import FIELD_DESCRIPTIONS
from harmon.config.schema import serialize_schema
from harmon.config.study_file import load_study
from harmon.config.yaml_file import YamlFile
from harmon.core.errors import InputError
from harmon_flows.cli import run_command

EXAMPLES = Path(__file__).parents[2] / "examples"
BASE_STUDY = """\
outcome: {label: y}
cohort: {table: c.csv, id: id, site: site}
images: {sequences: [t1], mask: m, reference_mask: r}
grid:
"""
TABLE_OPTION = "  preprocessing: {p: {table: f.csv}}\n"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(serialize_schema())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def assert_all_valid(validator, directory):
    paths = sorted(directory.glob("*.yaml"))
    assert len(paths) >= 5
    for path in paths:
        validator.validate(YamlFile(path).content)
        validator.validate(load_study(path).to_dict())


def test_the_examples_are_valid(validator):
    assert_all_valid(validator, EXAMPLES)


def test_the_shared_studies_are_valid(validator, shared_data):
    assert_all_valid(validator, shared_data.parent / "studies")


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (TABLE_OPTION + "  model: svc", True),
        (TABLE_OPTION + "  model: [knn, {svc: {C: {each: [1, {tune: [2, 3]}]}}}]", True),
        (TABLE_OPTION + "  model: {mine: {method: svc, C: {tune: {low: 0.1, high: 1e2, log: true}}}, knn: }", True),
        (TABLE_OPTION + "  model: {mine: {method: {each: [svc, knn]}}}", True),
        (TABLE_OPTION + "  model: {knn: {method: svc, kernel: linear}}", True),
        (TABLE_OPTION + "  harmonization: {combat: {reference_site: 1, fit_on: {status: [control]}}}", True),
        (TABLE_OPTION + "  feature_class: {mine: {columns: 'T_*', classes: {each: [glcm, [shape, glrlm]]}}}", True),
        ("  preprocessing: [nyul, {a: {spacing: 1, skull_strip: true, filters: [log], bin_width: auto}}]", True),
        ("  preprocessing: {a: {spacing: [1, 1, 4], filters: {log: 2, wavelet: true}, classes: glcm}}", True),
        (TABLE_OPTION + "serach: {trials: 3}", False),
        (TABLE_OPTION + "evaluation: {fold: 3}", False),
        (TABLE_OPTION + "evaluation: {folds: 1}", False),
        (TABLE_OPTION + "evaluation: {metric: AUC}", False),
        (TABLE_OPTION + "  models: [svc]", False),
        (TABLE_OPTION + "  model: [svm]", False),
        (TABLE_OPTION + "  model: {mine: {C: 1}}", False),
        (TABLE_OPTION + "  model: {svc: {c: 1}}", False),
        (TABLE_OPTION + "  model: {mine: {method: knn, C: 1}}", False),
        (TABLE_OPTION + "  model: {svc: {C: {tune: {low: 1, hihg: 2}}}}", False),
        (TABLE_OPTION + "  model: {svc: {C: {each: [1, -1]}}}", False),
        (TABLE_OPTION + "  harmonization: {combat: {estimation: {tune: [plan]}}}", False),
        (TABLE_OPTION + "  feature_class: [textur]", False),
        ("  preprocessing: {p: {table: f.csv, exlude: [a]}}", False),
        ("  preprocessing: {p: {normalization: {each: [zcore]}}}", False),
        ("  preprocessing: {p: {bin_count: {tune: [8, 16]}}}", False),
        ("  preprocessing: {p: {filters: [wavlet]}}", False),
    ],
)
def test_the_schema_agrees_with_load_study(validator, tmp_path, text, is_valid):
    path = tmp_path / "s.yaml"
    path.write_text(BASE_STUDY + text)
    assert validator.is_valid(YamlFile(path).content) == is_valid
    if is_valid:
        load_study(path)
    else:
        with pytest.raises(InputError):
            load_study(path)


def test_descriptions_cover_exactly_the_keys_of_each_model():
    for model, descriptions in FIELD_DESCRIPTIONS.items():
        assert set(descriptions) == {field.alias or key for key, field in model.model_fields.items()}


def test_the_command_writes_the_schema(tmp_path):
    assert run_command(["schema", "--out", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "study.schema.json").read_text())["required"] == ["cohort", "grid"]


def test_the_reference_is_current():
    assert PAGE_PATH.read_text("utf-8") == render_page(), "Run: python docs/write_reference.py"
