"""Hashes of the code that a stored result depends on."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Ruff allows only absolute imports. Parsing each module instead would add a noticeable time to every command.
_IMPORT = re.compile(r"^ *(?:from|import) (harmon\.[\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def get_library_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def compute_fingerprint(module_name: str, libraries: Iterable[str]) -> str:
    """Hash a module, every module of ``harmon`` that it imports at any depth, and the versions of ``libraries``."""
    return hash_json([_hash_sources(module_name), [get_library_version(name) for name in libraries]])


def find_source_files(module_name: str) -> list[Path]:
    """Include imports inside functions, and scripts that a package keeps in a directory without ``__init__.py``."""
    pending, paths = [module_name], set[Path]()
    while pending:
        for path in _resolve_module(pending.pop()):
            if path not in paths:
                paths.add(path)
                pending += _find_imports(path)
    return sorted(paths, key=Path.as_posix)


@cache
def _hash_sources(module_name: str) -> str:
    return hash_json([_read_source(path) for path in find_source_files(module_name)])


@cache
def _read_source(path: Path) -> str:
    return path.read_text("utf-8")


def _find_imports(path: Path) -> Iterator[str]:
    for module_name, imported_names in _IMPORT.findall(_read_source(path)):
        yield module_name
        yield from (f"{module_name}.{name}" for name in re.findall(r"\b[a-z_][a-z_0-9]*\b", imported_names))


@cache
def _resolve_module(module_name: str) -> list[Path]:
    """Return nothing for a name that is not a module, such as an imported function."""
    path = _PACKAGE_DIRECTORY.joinpath(*module_name.split(".")[1:])
    if not (path / "__init__.py").exists():
        return [path.with_suffix(".py")] if path.with_suffix(".py").exists() else []
    scripts = [script for script in path.glob("*/*.py") if not script.with_name("__init__.py").exists()]
    return [path / "__init__.py", *scripts]
