"""Caches each file's hash by its size and timestamps, so that an unchanged cohort is not read again."""

import json
import os
from pathlib import Path
from typing import Self

from harmon.io.export import write_atomically
from harmon.sources.digests import hash_file, hash_scan
from harmon_tasks.home import ensure_home_directory, get_home


class FileDigests:
    def __init__(self) -> None:
        self._path = get_home() / "digests" / "files.json"
        self._entries: dict[str, list[str]] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        self._changed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._changed:
            ensure_home_directory("digests")
            write_atomically(self._path, json.dumps(self._entries).encode())

    def __call__(self, location: str) -> str:
        return hash_scan(location, self._hash_file)

    def _hash_file(self, path: Path) -> str:
        status = path.stat()
        # The change time also moves when a copy restores the modification time. Windows keeps none.
        signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if os.name == "nt" or self._entries.get(str(path), [""])[0] != signature:
            self._entries[str(path)], self._changed = [signature, hash_file(path)], True
        return self._entries[str(path)][1]
