"""What a Dask worker runs. It needs the store and nothing else."""

import errno
import json
import logging
import platform
import socket
from collections.abc import Iterator
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

import harmon_tasks.tls_sockets  # noqa: F401
from harmon.core.archive import pack_state
from harmon.core.errors import HarmonError, InputError
from harmon.core.fingerprint import get_library_version
from harmon.core.units import Operation, Unit, UnitOutput, map_leaves
from harmon_tasks.store import Store

_CACHE_BYTES = 400_000_000
_CACHE_ENTRIES = 12
# A damaged file also raises OSError: without an errno, or with a path that does not exist.
_DATA_ERRNOS = (None, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EINVAL)
# How C++ and ITK say that memory ran out.
_OUT_OF_MEMORY_MESSAGES = ("bad_alloc", "Failed to allocate memory")
_log = logging.getLogger(__name__)


class Failure(NamedTuple):
    message: str
    is_input_error: bool = False
    """Whether Harmon rejected the data, and no system error caused that."""


def get_versions() -> dict[str, str | None]:
    """Return the versions that must be equal on the driver, the scheduler and the workers."""
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, **{name: get_library_version(name) for name in ("harmon-radiomics", "distributed")}}


def format_version_differences(actual: dict[str, str | None], expected: dict[str, str | None]) -> str:
    names = [name for name in expected if actual.get(name) != expected[name]]
    return ", ".join(f"{name} {actual.get(name)} instead of {expected[name]}" for name in names)


def serialize_job(unit: Unit, store: Store) -> str:
    """Return JSON, so that the scheduler has nothing to unpickle or import."""
    return json.dumps([store.url, unit.key, _serialize_operation(unit.operation), unit.input_keys, unit.keywords])


def run_job(job: str) -> Failure | None:
    """Store the unit's output, or return its failure. An error of the store raises instead."""
    url, key, operation, input_keys, settings = json.loads(job)
    function = _resolve_operation(operation).function
    try:
        inputs = map_leaves(lambda input_key: _load_input(url, input_key)[0], input_keys)
    except MemoryError:
        return Failure("MemoryError: its inputs do not fit in memory")
    try:
        content = pack_state(function(**inputs, **settings))
    except HarmonError as error:
        if system_error := next(filter(_is_system_error, _iterate_causes(error)), None):
            return Failure(f"{type(system_error).__name__}: {system_error}")
        return Failure(str(error), isinstance(error, InputError))
    except Exception as error:
        _log.exception("%s failed", function.__name__)
        return Failure(f"{type(error).__name__}: {error}")
    Store(url).put(key, content)
    return None


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_system_error(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno not in _DATA_ERRNOS
    return isinstance(error, MemoryError) or any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES)


def _get_library_versions(operation: Operation) -> dict[str, str | None]:
    return {name: get_library_version(name) for name in ("numpy", *operation.libraries)}


@cache
def _serialize_operation(operation: Operation) -> str:
    function = f"{operation.function.__module__}:{operation.name}"
    return json.dumps([function, operation.libraries, _get_library_versions(operation), operation.fingerprint])


@cache
def _resolve_operation(serialized: str) -> Operation:
    """Raise unless this worker has the driver's code, because a unit's key includes the fingerprint of that code."""
    function, libraries, expected, fingerprint = json.loads(serialized)
    operation = Operation(resolve_name(function), tuple(libraries))
    if operation.fingerprint != fingerprint:
        differences = (
            format_version_differences(_get_library_versions(operation), expected) or "other source code of Harmon"
        )
        raise HarmonError(
            f"The worker on {socket.gethostname()} has {differences}, so it may not compute {operation.name}. "
            "Install the same versions everywhere, and restart the workers."
        )
    return operation


def dask_setup(_worker: Any) -> None:
    """Hash the source at import time, because the files on disk may be upgraded while this worker runs."""
    from harmon.sources import scan_operations
    from harmon.workflow import operations

    for operation in (*vars(scan_operations).values(), *vars(operations).values()):
        if isinstance(operation, Operation):
            _serialize_operation(operation)


@cached(LRUCache(_CACHE_BYTES, getsizeof=lambda entry: max(entry[1], _CACHE_BYTES // _CACHE_ENTRIES)))
def _load_input(url: str, key: str) -> tuple[UnitOutput, int]:
    state, size = Store(url).load_with_size(key)
    return UnitOutput(state), size
