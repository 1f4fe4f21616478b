"""PyRadiomics' side of features.py, run in a separate environment."""

import logging
import runpy
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

CASES_PATH = Path(__file__).with_name("features_cases.py")
measure_cpu_milliseconds = runpy.run_path(str(CASES_PATH))["measure_cpu_milliseconds"]


def time_extraction(images: np.ndarray, mask: np.ndarray, options: dict) -> dict:
    """Return the features of each image, and the CPU milliseconds for all of them."""
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = RadiomicsFeatureExtractor(binCount=options["bin_count"], additionalInfo=False)
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**{name: [] for name in options["classes"]})
    if filters := options.get("filters"):
        extractor.enableImageTypes(LoG={"sigma": filters["log"]}, Wavelet={"wavelet": filters["wavelet"]})
    scans, region = [sitk.GetImageFromArray(image) for image in images], sitk.GetImageFromArray(mask)

    def extract_all() -> list[dict]:
        return [extractor.execute(scan, region) for scan in scans]

    features = [{name: float(value) for name, value in row.items()} for row in extract_all()]
    return {"features": features, "milliseconds": measure_cpu_milliseconds(extract_all)}
