"""Content hashes of files and scans."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from harmon.core.errors import InputError


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_scan(location: str, hash_function: Callable[[Path], str] = hash_file) -> str:
    """Hash every file that reading the scan or mask at ``location`` depends on."""
    from harmon.imaging.reading.scans import list_image_files

    try:
        return hashlib.sha256("".join(sorted(map(hash_function, list_image_files(location)))).encode()).hexdigest()
    except InputError:
        return uuid4().hex  # matches no stored result, so the read is attempted and reports the error
