"""The isolated libraries, and the environments that they are installed in."""

import json
import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_data_path
from uv import find_uv_bin

from harmon.core.errors import HarmonError, MissingDependencyError
from harmon.isolated.client import call_function

SCRIPT_DIRECTORY = Path(__file__).parent / "scripts"
"""Its scripts run in the environments. They must be valid on Python 3.11, and cannot import Harmon."""


@dataclass(frozen=True)
class IsolatedLibrary:
    name: str
    python_version: str
    """A version or a range of versions, in uv's syntax."""
    requirements: tuple[str, ...]
    """Pinned wherever a version can affect results, because the store's keys hash this file."""
    build_requirements: tuple[str, ...] = ()
    """Installed first, for a library that is compiled from source. Without them, only wheels are accepted."""
    install_hint: str = ""

    @property
    def directory(self) -> Path:
        """Outside ``HARMON_HOME``, so that one installation serves all of a user's studies."""
        root = os.environ.get("HARMON_ENVIRONMENTS") or user_data_path("harmon", appauthor=False) / "environments"
        return Path(root).expanduser().absolute() / self.name

    @property
    def python_executable(self) -> Path:
        return self.directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def is_installed(self) -> bool:
        """False after an interrupted installation, or one of other versions."""
        return (
            self.python_executable.exists()
            and self._manifest_path.exists()
            and self._manifest_path.read_text("utf-8") == self._manifest
        )

    @property
    def missing_message(self) -> str:
        return (
            f"needs {self.name}, which is not installed in {self.directory.parent} on {platform.node()}. "
            f"Run: harmon install {self.name}"
        )

    def install(self) -> None:
        """Create the environment unless it is current. uv downloads the packages, and Python if none matches."""
        self.directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.directory.with_name(f"{self.name}.lock")):
            if self.is_installed:
                return
            self._run_uv("venv", "--clear", "--no-project", "--python", self.python_version, self.directory)
            pip_install = ("pip", "install", "--compile-bytecode", "--python", self.python_executable)
            if self.build_requirements:
                self._run_uv(*pip_install, *self.build_requirements)
                self._run_uv(*pip_install, "--no-build-isolation", *self.requirements)
            else:
                self._run_uv(*pip_install, "--only-binary", self.name, *self.requirements)
            self._manifest_path.write_text(self._manifest, "utf-8")

    def call(self, script: Path, function_name: str, /, **arguments: Any) -> Any:
        """Call a function of ``script`` in the environment. Arguments and results are JSON values and arrays."""
        if not self.is_installed:
            raise MissingDependencyError(f"This step {self.missing_message}")
        return call_function(self.python_executable, script, function_name, arguments)

    @property
    def _manifest_path(self) -> Path:
        return self.directory / "harmon.json"

    @property
    def _manifest(self) -> str:
        return json.dumps([self.python_version, self.build_requirements, self.requirements])

    def _run_uv(self, *arguments: str | Path) -> None:
        # In the working directory, uv would apply the settings of whatever project the user is in.
        command = [find_uv_bin(), "--quiet", "--directory", self.directory.parent, *arguments]
        if exit_status := subprocess.call(command):
            raise HarmonError(
                f"{self.name} was not installed: uv exited with status {exit_status}, and its message is above. "
                f"It needs the package index and Python {self.python_version}. {self.install_hint}"
            )


ANTSPYX = IsolatedLibrary(
    "antspyx", ">=3.11,<3.14", ("antspyx==0.6.3",), install_hint="antspyx has no build for Linux on ARM."
)
PYRADIOMICS = IsolatedLibrary(
    "pyradiomics",
    "3.11",
    ("pyradiomics==3.0.1", "pywavelets==1.9.0", "simpleitk==2.6.0"),
    build_requirements=("numpy==2.3.5", "setuptools", "wheel"),
    install_hint="PyRadiomics is compiled from source, so it also needs a C compiler and that Python's headers.",
)
ISOLATED_LIBRARIES = {library.name: library for library in (ANTSPYX, PYRADIOMICS)}
