"""Resolves the paths and validates the names in study files and cohort tables."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from harmon.core.settings import Text

PathFetcher = Callable[[str, Path], Path]
"""Takes the original path string and its local resolution, and returns the local path to read."""
_FETCHER: ContextVar[PathFetcher] = ContextVar("fetch", default=lambda _, local_path: local_path)


@contextmanager
def use_path_fetcher(fetcher: PathFetcher) -> Iterator[None]:
    """Within the block, ``resolve_path`` passes every path through ``fetcher``."""
    token = _FETCHER.set(fetcher)
    try:
        yield
    finally:
        _FETCHER.reset(token)


def _validate_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w([\w .+-]{0,98}[\w+-])?", name):
        raise ValueError(f"{name!r} also names files. Use up to 100 letters, digits, spaces and . _ + -")
    return name


def resolve_path(raw_path: str, directory: Path) -> Path:
    """Resolve ``raw_path``, which may use either kind of slash, relative to ``directory``."""
    # Windows' "Copy as path" adds the quotes. Path.expanduser would raise for a name such as ~$book.xlsx.
    expanded = os.path.expanduser(raw_path.strip('"').replace("\\", "/").replace("\0", ""))  # noqa: PTH111
    local_path = Path(os.path.normpath(directory.absolute() / expanded))
    return _FETCHER.get()(raw_path, local_path)


def _resolve_study_path(value: Any, info: ValidationInfo) -> Any:
    return resolve_path(value, info.context) if isinstance(value, str) and info.context else value


SafeName = Annotated[Text, AfterValidator(_validate_name)]
FilePath = Annotated[Path, BeforeValidator(_resolve_study_path)]
