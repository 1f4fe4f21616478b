"""Runs units as plain Dask futures, and recovers from dead workers and a lost scheduler."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from harmon.core.errors import HarmonError
from harmon.core.units import Unit
from harmon_tasks.store import Store
from harmon_tasks.worker import Failure, run_job, serialize_job

if TYPE_CHECKING:
    from distributed import Client

ClientFactory = Callable[[], "Client"]
"""Returns a connected client, which is new if the previous one lost its scheduler."""
UnitCallback = Callable[[Unit, Failure | None], None]

_MAX_ISOLATED_ATTEMPTS = 2
_MAX_FAILED_CONNECTIONS = 3
_log = logging.getLogger(__name__)


def dispatch_units(units: list[Unit], store: Store, connect: ClientFactory, report: UnitCallback) -> None:
    """Call ``report`` once for each unit, when it completes."""
    pending, failed_attempts = dict.fromkeys(units), 0

    def complete_unit(unit: Unit, failure: Failure | None) -> None:
        nonlocal failed_attempts
        del pending[unit]
        failed_attempts = 0
        report(unit, failure)

    while pending:
        client = connect()
        try:
            _run_units(list(pending), store, client, complete_unit)
        except Exception as error:
            if client.status == "running" and not _is_disconnection(error):
                raise
            failed_attempts += 1
            if failed_attempts > _MAX_FAILED_CONNECTIONS:
                raise HarmonError("The Dask scheduler was lost repeatedly. Finished work is kept.") from error
            _log.warning("The Dask scheduler was lost; connecting again.")
            with suppress(TimeoutError):
                client.close(timeout=2)


def _is_disconnection(error: Exception) -> bool:
    from distributed.comm import CommClosedError

    return isinstance(error, CancelledError | CommClosedError)


def _run_units(units: list[Unit], store: Store, client: Client, report: UnitCallback) -> None:
    from distributed import KilledWorker, as_completed

    def submit_unit(unit: Unit, priority: int = 0) -> Any:
        # A unique key, since Dask would answer a known key from memory, and the store may have lost the result.
        key = (unit.operation.name, uuid4().hex)
        return client.submit(run_job, serialize_job(unit, store), key=key, priority=priority, fifo_timeout="1 day")

    def run_in_isolation(unit: Unit) -> Failure | None:
        for _ in range(_MAX_ISOLATED_ATTEMPTS):
            try:
                return submit_unit(unit).result()
            except KilledWorker:
                continue
        return Failure("its worker died each time: a library crashed, or memory ran out")

    futures, killed_units = {submit_unit(unit, -index): unit for index, unit in enumerate(units)}, []
    try:
        for future in as_completed(futures, loop=client.loop):
            unit = futures.pop(future)
            try:
                report(unit, future.result())
            except KilledWorker:
                killed_units.append(unit)
            future.release()
    finally:
        for future in futures:
            future.release()
    # Dask also fails the units that were on the same worker as the one that crashed it.
    for unit in killed_units:
        report(unit, run_in_isolation(unit))
