"""Reads users' text files, and reports file system errors as input errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from harmon.core.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextmanager
def guard_file_read(path: Path, max_bytes: int) -> Iterator[None]:
    """Raise ``InputError`` if ``path`` is missing or larger than ``max_bytes``, or the block raises ``OSError``."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Check the path.")
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: is over the limit of {max_bytes // 10**6:,} MB. Check that it is the right one.")
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}). Check the file.") from error


def read_text(path: Path, max_bytes: int) -> str:
    with guard_file_read(path, max_bytes):
        # chunk_size=0 disables the heuristics, which misdetect some valid UTF-8 as cp1252.
        decoded = from_bytes(
            path.read_bytes(), steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path}: is not UTF-8, UTF-16 or Windows text, or holds zero bytes. Save it as UTF-8.")
    return str(decoded)
