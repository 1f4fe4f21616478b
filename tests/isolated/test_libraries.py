"""Installing isolated libraries, and the messages when one is absent."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml

from harmon import HarmonError, extract_features
from harmon.core.errors import MissingDependencyError
from harmon.imaging.alignment import align_sequences
from harmon.imaging.case import Case, Scan
from harmon.imaging.reading.masks import Mask
from harmon.imaging.settings import ImagingSettings
from harmon.imaging.volume import Grid, Volume
from harmon.isolated import ISOLATED_LIBRARIES, IsolatedLibrary
from harmon_flows.cli import build_parser, run_command

SMALL_LIBRARY = IsolatedLibrary("six", sys.executable, ("six==1.17.0", "numpy"))


@pytest.fixture(autouse=True)
def environments_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HARMON_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HARMON_ENVIRONMENTS", str(tmp_path / "my environments"))
    return tmp_path / "my environments"


def test_an_installation_is_current_only_for_its_own_requirements(tmp_path):
    script = tmp_path / "calls.py"
    script.write_text("import six\ndef get_version():\n    return six.__version__")
    SMALL_LIBRARY.install()
    assert SMALL_LIBRARY.call(script, "get_version") == "1.17.0"
    (SMALL_LIBRARY.directory / "marker").touch()
    SMALL_LIBRARY.install()
    assert (SMALL_LIBRARY.directory / "marker").exists()
    older = replace(SMALL_LIBRARY, requirements=("six==1.16.0", "numpy"))
    assert not older.is_installed
    older.install()
    assert (older.is_installed, SMALL_LIBRARY.is_installed) == (True, False)


def test_a_failed_installation_is_reported_and_can_be_repeated():
    broken = replace(SMALL_LIBRARY, requirements=("six==1.17.0", "six==1.16.0"), install_hint="A hint.")
    with pytest.raises(HarmonError, match=r"six was not installed: uv exited with status 1.*A hint"):
        broken.install()
    assert not broken.is_installed
    SMALL_LIBRARY.install()
    assert SMALL_LIBRARY.is_installed


@pytest.mark.parametrize("name", ISOLATED_LIBRARIES)
def test_the_command_accepts_every_library_in_any_letter_case(name):
    assert build_parser().parse_args(["install", name.upper()]).library == name


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_study_names_every_absent_library_and_installs_none(command, environments_directory, tmp_path, capsys):
    study = {
        "cohort": {"table": "cohort.csv", "id": "patient", "site": "centre"},
        "images": {"sequences": ["t1"]},
        "grid": {"preprocessing": {"patches": {"region": "white_matter_patches", "engine": "pyradiomics"}}},
    }
    (tmp_path / "cohort.csv").write_text("patient,centre,t1\n1,A,scan.nii\n")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    assert run_command([command, str(tmp_path / "study.yaml")]) == 2
    errors = capsys.readouterr().err
    assert "Run: harmon install antspyx" in errors and "Run: harmon install pyradiomics" in errors
    assert not environments_directory.exists()


def test_the_python_api_names_the_install_command():
    image = np.arange(27).reshape(3, 3, 3)
    with pytest.raises(MissingDependencyError, match="Run: harmon install pyradiomics"):
        extract_features(image, image > 5, engine="pyradiomics")


def test_a_worker_without_antspyx_does_not_blame_the_scan():
    head = Volume(np.full((40, 40, 40), 100, np.float32), Grid(np.full(3, 40), np.full(3, 3.0), np.zeros(3), np.eye(3)))
    case = Case({"t1": Scan(head)}, {"brain": Mask(replace(head, voxels=head.voxels > 0), "t1")})
    with pytest.raises(MissingDependencyError, match="Run: harmon install antspyx"):
        align_sequences(case, ImagingSettings(region="white_matter_patches"))
