"""Helpers for the tests of the spatial steps."""

from dataclasses import replace

import numpy as np

from harmon.imaging.reading.masks import Mask
from harmon.imaging.reading.scans import read_scan


def compute_dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def read_head_and_brain(shared_data, name):
    head, labels = (read_scan(shared_data / "ixi_heads" / f"{name}_{part}.nii.gz") for part in ("t1", "labels"))
    return head, labels.voxels > 0


def make_full_region(volume):
    return {"region": Mask(replace(volume, voxels=np.ones(volume.grid.shape, bool)), "t1")}
