"""Harmon's calls to PyRadiomics."""

import logging
from typing import Any

import SimpleITK as sitk
from numpy.typing import NDArray
from radiomics.featureextractor import RadiomicsFeatureExtractor

# It would print the same notes about its own settings for every region.
logging.getLogger("radiomics").setLevel(logging.ERROR)


def extract_features(
    voxels: NDArray[Any],
    mask: NDArray[Any],
    spacing: list[float],
    settings: dict[str, Any],
    classes: list[str],
    image_types: dict[str, Any],
) -> dict[str, Any]:
    """Return the ``features`` by name, or the ``input_error`` if PyRadiomics rejects the region."""
    extractor = RadiomicsFeatureExtractor(**settings)
    extractor.disableAllFeatures()
    for name in classes:
        extractor.enableFeatureClassByName(name)
    extractor.enableImageTypes(**image_types)
    images = [sitk.GetImageFromArray(array) for array in (voxels, mask)]
    for image in images:
        image.SetSpacing(spacing)
    try:
        return {"features": {name: float(value) for name, value in extractor.execute(*images).items()}}
    except ValueError as error:
        return {"input_error": str(error)}
