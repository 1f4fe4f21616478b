"""Runs in PyRadiomics' environment. It shares no code with the calls that Harmon's engine makes."""

import logging

import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor


def extract_features(image, mask, settings, extra_classes=(), image_types=None):
    """`image` and `mask` are paths."""
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    extractor = RadiomicsFeatureExtractor(additionalInfo=False, **settings)
    for name in extra_classes:
        extractor.enableFeatureClassByName(name)
    extractor.enableImageTypes(**image_types or {})
    features = extractor.execute(sitk.ReadImage(image, sitk.sitkFloat64), sitk.ReadImage(mask))
    return {name: float(value) for name, value in features.items()}
