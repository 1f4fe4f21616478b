"""Simulated scans as DICOM series."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmwrite
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from harmon.imaging.volume import Grid
from harmon.simulation.scans.scanners import Scanner


def write_series(
    output_directory: Path, voxels: NDArray[np.uint16], grid: Grid, scanner: Scanner, patient: str, seed: int
) -> None:
    def derive_uid(part: object) -> str:
        return generate_uid(entropy_srcs=[f"harmon {seed} {patient} {part}"])

    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    tags: dict[Any, Any] = {
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "PatientID": f"SIMULATED-{derive_uid('patient')[-8:]}",
        "PatientName": "Simulated^Patient",
        "StudyInstanceUID": derive_uid("study"),
        "SeriesInstanceUID": derive_uid("series"),
        "FrameOfReferenceUID": derive_uid("frame"),
        "SeriesDescription": "T1 axial",
        "Manufacturer": scanner.manufacturer,
        "ManufacturerModelName": scanner.model,
        "MagneticFieldStrength": scanner.tesla,
        **dict(zip(("RepetitionTime", "EchoTime", "FlipAngle", "PixelBandwidth"), scanner.timing, strict=True)),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": grid.spacing[1::-1].tolist(),
        "SliceThickness": float(grid.spacing[2]),
    }
    dataset.update(tags)
    dataset.set_pixel_data(voxels[0], "MONOCHROME2", 16, generate_instance_uid=False)
    output_directory.mkdir(parents=True)
    for slice_index, pixels in enumerate(voxels):
        dataset.SOPInstanceUID = derive_uid(slice_index)
        dataset.InstanceNumber = slice_index + 1
        dataset.ImagePositionPatient = grid.to_points([0, 0, slice_index]).round(3).tolist()
        dataset.PixelData = pixels.astype("<u2").tobytes()
        dcmwrite(output_directory / f"{slice_index + 1:03}.dcm", dataset, enforce_file_format=True)
