"""A simulated multi-centre brain MRI cohort, written as DICOM series with NIfTI masks."""

from harmon.simulation.scans.cohort import simulate_scans

__all__ = ["simulate_scans"]
