"""Reference libraries that cannot be installed beside Harmon's dependencies."""

import os
import tempfile
from pathlib import Path

import pytest
import SimpleITK as sitk

from harmon.isolated import PYRADIOMICS, IsolatedLibrary

LIFELINES = IsolatedLibrary("lifelines", "3.14", ("lifelines==0.30.3",))


def require_library(library):
    if not library.is_installed:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{library.name} is not installed; make test-oracles installs it")


def call_lifelines(function_name, **arguments):
    LIFELINES.install()
    return LIFELINES.call(Path(__file__).with_name("lifelines_calls.py"), function_name, **arguments)


def extract_with_pyradiomics(image, mask, settings, **options):
    require_library(PYRADIOMICS)
    with tempfile.TemporaryDirectory() as directory:
        paths = {"image": f"{directory}/image.mha", "mask": f"{directory}/mask.mha"}
        sitk.WriteImage(image, paths["image"])
        sitk.WriteImage(mask, paths["mask"])
        script = Path(__file__).with_name("pyradiomics_calls.py")
        return PYRADIOMICS.call(script, "extract_features", **paths, settings=settings, **options)
