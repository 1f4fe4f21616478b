"""The archive format of all stored objects: JSON and NumPy arrays in one zip file, without pickle."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harmon.core.errors import HarmonError, InputError

type State = Mapping[str, Any]
"""Nested mappings with string keys, lists, JSON scalars and numeric or string arrays. Tuples are decoded as lists."""

_ARRAY_KEY = "$array"


class CorruptArchiveError(HarmonError):
    """The bytes are truncated or are not an archive."""


def pack_state(state: State) -> bytes:
    """Serialize ``state`` deterministically: equal states give equal bytes."""
    arrays: dict[str, Any] = {}

    def encode_array(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot store a {type(value).__name__}")
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY_KEY: name}

    text = json.dumps(state, default=encode_array)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, tree=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack_state(content: bytes) -> dict[str, Any]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as arrays:
            return json.loads(
                arrays["tree"].tobytes(),
                object_hook=lambda node: arrays[node[_ARRAY_KEY]] if _ARRAY_KEY in node else node,
            )
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise CorruptArchiveError(str(error)) from error


def pack_document(format_name: str, version: int, state: State) -> bytes:
    """Serialize ``state`` with its format name and version, for files that must outlive a release."""
    return pack_state({"format": format_name, "version": version, "content": state})


def read_document(
    path: str | Path, format_name: str, version: int, restore: Callable[[dict[str, Any]], Any] = lambda content: content
) -> Any:
    """Read a file written by ``pack_document``, and return ``restore(content)``. ``version`` is the latest readable."""
    try:
        document = unpack_state(Path(path).read_bytes())
    except (OSError, CorruptArchiveError) as error:
        raise InputError(f"{path}: cannot be read as a saved {format_name} ({error}). Check the path.") from error
    if document.get("format") != format_name:
        raise InputError(f"{path}: holds {document.get('format')!r}, not a {format_name}. Check the path.")
    if document["version"] > version:
        stored_format = f"{format_name} format {document['version']}"
        raise InputError(f"{path}: is {stored_format}, and this Harmon reads up to {version}. Upgrade Harmon.")
    try:
        return restore(document["content"])
    except (KeyError, TypeError, ValueError) as error:
        # A later release may add methods and settings without changing the format version.
        raise InputError(
            f"{path}: this {format_name} uses a method or setting that this Harmon lacks ({error}). Upgrade Harmon."
        ) from error
