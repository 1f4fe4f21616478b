"""Libraries that need an older Python. Each is installed in its own environment and called in a subprocess."""

from harmon.isolated.libraries import ANTSPYX, ISOLATED_LIBRARIES, PYRADIOMICS, SCRIPT_DIRECTORY, IsolatedLibrary

__all__ = ["ANTSPYX", "ISOLATED_LIBRARIES", "PYRADIOMICS", "SCRIPT_DIRECTORY", "IsolatedLibrary"]
