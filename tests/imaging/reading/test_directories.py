"""Directories as a hospital's archive exports them."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pydicom
import pytest
from pydicom import uid

from harmon.core.errors import InputError
from harmon.imaging.case import read_case
from harmon.imaging.reading.scans import list_image_files, read_scan
from harmon.imaging.reading.survey import list_series
from harmon_flows.cli import run_command
from tests.imaging.dicom_files import build_item, build_slices, write_rtstruct, write_series

UNRELATED_FILES = {
    **dict.fromkeys(["README", "AUTORUN", "index.htm", "Thumbs.db", "._I00001"], b"text"),
    "DICOMDIR": bytes(128) + b"DICM",
    "viewer.exe": b"MZ" + bytes(range(256)),
    "viewer.dat": b"\x02\x00\x00\x00" + bytes(range(256)),
}


def write_export(directory, datasets):
    directory.mkdir(parents=True)
    for number, dataset in enumerate(datasets):
        pydicom.dcmwrite(directory / f"I{number:05}", dataset, enforce_file_format=True)
    for name, content in UNRELATED_FILES.items():
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture
def t1(phantom):
    """With duplicates of two slices, a localizer within the series, a dose sheet and a dose report."""
    slices = build_slices(phantom, SeriesDescription="T1")
    localizer, sheet, report = (copy.deepcopy(slices[0]), *build_slices(phantom)[:2])
    localizer.update({"ImageType": ["DERIVED", "PRIMARY", "LOCALIZER"], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]})
    sheet.SOPClassUID, report.SOPClassUID = uid.SecondaryCaptureImageStorage, uid.XRayRadiationDoseSRStorage
    del sheet.ImagePositionPatient, report.PixelData
    return [*slices, *slices[2:4], localizer, sheet, report]


def test_unrelated_files_and_duplicates_are_ignored(phantom, t1, tmp_path):
    np.testing.assert_array_equal(read_scan(write_export(tmp_path / "a", t1)).voxels, phantom.voxels)


def test_same_uid_with_other_pixels_is_not_a_duplicate(t1, tmp_path):
    other = copy.deepcopy(t1[0])
    other.PixelData = t1[1].PixelData
    with pytest.raises(InputError, match="repeat a position"):
        read_scan(write_export(tmp_path / "a", [*t1, other]))


def test_series_in_one_directory_are_identified_by_a_file(phantom, t1, tmp_path):
    t2 = build_slices(replace(phantom, voxels=phantom.voxels + 5), SeriesDescription="T2")
    datasets = [*t1, *t2, *build_slices(phantom, SeriesDescription="3-pl Localizer")[:1]]
    directory = write_export(tmp_path / "a", [datasets[i] for i in np.random.default_rng(0).permutation(len(datasets))])
    for name in ("RS1", "RS2"):
        write_rtstruct(directory / name, phantom.grid, {"GTV": [[(1, 1, 1), (9, 1, 1), (9, 9, 1)]]})
    series_by_sequence = {series.sequence: series for series in list_series(tmp_path)}
    assert {(series.slice_count, series.masks, series.problem) for series in series_by_sequence.values()} == {
        (7, ("a/RS1",), "")
    }
    paths = {name: tmp_path / series.path for name, series in series_by_sequence.items()}
    scans = read_case(paths, directory).scans
    assert set(scans) == {"t1", "t2"}
    np.testing.assert_array_equal(scans["t1"].volume.voxels, phantom.voxels)
    np.testing.assert_array_equal(scans["t2"].volume.voxels, phantom.voxels + 5)
    assert [len(list_image_files(path)) for path in (paths["t1"], paths["t2"], directory / "RS1")] == [9, 7, 1]
    with pytest.raises(InputError, match=r"holds 3 series.*Give any one file"):
        read_scan(directory)


def test_a_new_slice_invalidates_the_directory_index(phantom, tmp_path):
    *first, last = build_slices(phantom)
    path = write_export(tmp_path / "a", first) / "I00000"
    assert len(read_scan(path).voxels) == 6
    write_series(path.parent, [last])
    assert len(read_scan(path).voxels) == 7


def test_a_damaged_slice_is_named(t1, tmp_path):
    (write_export(tmp_path / "a", t1) / "I00006").write_bytes(b"")
    for path in (tmp_path / "a", tmp_path / "a" / "I00000"):
        with pytest.raises(InputError, match="I00006 is named like a slice"):
            read_scan(path)


def test_a_series_in_two_directories_is_duplicated_or_split(phantom, t1, tmp_path):
    shutil.copytree(write_export(tmp_path / "a", t1), tmp_path / "b")
    split = build_slices(phantom)
    write_export(tmp_path / "c", split[:4])
    write_export(tmp_path / "d", split[4:])
    assert [(series.path, series.problem) for series in list_series(tmp_path)] == [
        ("a", ""),
        ("c", "its series is split over 'c', 'd'. Join them."),
    ]


def test_the_draft_of_a_small_export_passes_the_check(phantom, tmp_path, capsys):
    for patient in ("P002", "P003"):
        directory, tags = tmp_path / "export" / patient, {"PatientID": patient, "Manufacturer": "GE"}
        contoured_slices = build_slices(phantom, SeriesDescription="T1", **tags)
        write_export(directory / "SE0", build_slices(phantom, SeriesDescription="3-Plane Loc", **tags)[:1])
        write_export(directory / "SE1", build_slices(phantom, SeriesDescription="T1 repeat", **tags))
        write_export(directory / "SE2", contoured_slices)
        write_export(directory / "SE3", build_slices(phantom, SeriesDescription="DWI", **tags)[:1])
        study = build_item(
            RTReferencedSeriesSequence=[build_item(SeriesInstanceUID=contoured_slices[0].SeriesInstanceUID)]
        )
        frames = [build_item(RTReferencedStudySequence=[study])]
        region = {"GTV": [[(1, 1, 1), (9, 1, 1), (9, 9, 1)]]}
        write_rtstruct(directory / "RS", phantom.grid, region, ReferencedFrameOfReferenceSequence=frames)
    (tmp_path / "export" / "DICOMDIR").write_bytes(UNRELATED_FILES["DICOMDIR"])
    assert run_command(["init", str(tmp_path / "export" / "DICOMDIR"), "--out", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "2 series left out as not t1, such as P002/SE3" in output
    assert "single slice" not in output and "choose its" not in output
    assert pd.read_csv(tmp_path / "cohort.csv")[["patient", "t1", "mask"]].to_numpy().tolist() == [
        ["anon001", "export/P002/SE2", "export/P002/RS"],
        ["anon002", "export/P003/SE2", "export/P003/RS"],
    ]
    assert run_command(["check", str(tmp_path / "study.yaml")]) == 0
    assert "Ready for harmon extract" in capsys.readouterr().out
