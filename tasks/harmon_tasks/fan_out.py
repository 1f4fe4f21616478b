"""Computes the units that the store lacks."""

from collections.abc import Callable, Iterable, Sequence
from graphlib import TopologicalSorter
from itertools import count
from pathlib import Path
from typing import Any

from harmon.core.errors import HarmonError, format_values
from harmon.core.executor import find_failure
from harmon.core.units import Input, Unit, sort_topologically
from harmon.sources.digests import hash_file
from harmon_tasks.dispatch import ClientFactory, dispatch_units
from harmon_tasks.store import LostResultError, Store
from harmon_tasks.worker import Failure, run_job, serialize_job

Progress = Callable[[str, int, int], None]
"""Called with a label, the number of completed units and their total."""


def find_missing_units(units: Iterable[Unit], stored_keys: set[str]) -> list[Unit]:
    return [unit for unit in sort_topologically(units, stored_keys.__contains__) if isinstance(unit, Unit)]


class DaskExecutor:
    """Executes the units of one run. It connects to the cluster only if the store lacks a unit."""

    def __init__(
        self,
        store: Store,
        connect: ClientFactory,
        progress: Progress,
        *,
        shares_disk: bool,
        record_keys: Callable[[set[str]], None] = lambda _: None,
    ) -> None:
        """Unless workers share this machine's disk, scans are read here and reach them through the store.

        ``record_keys`` is called with every key that the run needs so far, before any is computed.
        """
        self.store, self._connect, self.progress, self._shares_disk = store, connect, progress, shares_disk
        self.failures: dict[str, str] = {}
        self.load_error: LostResultError | None = None
        """The latest since the last ``compute``, even if the caller of ``load`` caught it."""
        self._record_keys = record_keys
        self._unit_keys: set[str] = set()
        self._input_keys: set[str] = set()
        self._computed_keys: set[str] = set()

    @property
    def counts(self) -> dict[str, int]:
        reused = self._unit_keys - self._computed_keys - set(self.failures)
        return {"computed": len(self._computed_keys), "reused": len(reused), "failed": len(self.failures)}

    def load(self, key: str) -> Any:
        try:
            return self.store.load(key)
        except LostResultError as error:
            self.load_error = error
            raise

    def compute(self, units: Sequence[Unit]) -> None:
        """A unit that fails, and all that depend on it, end up in ``failures``."""
        self.load_error = None
        for item in sort_topologically(units):
            (self._unit_keys if isinstance(item, Unit) else self._input_keys).add(item.key)
        self._record_keys(self._unit_keys | self._input_keys)
        pending = sort_topologically(units, (self.store.keys() | set(self.failures)).__contains__)
        for item in pending:
            if isinstance(item, Input):
                self.store.put(item.key, item.content)
        for batch in _group_by_operation([unit for unit in pending if isinstance(unit, Unit)]):
            for unit in batch:
                if error := find_failure(self, unit.dependencies):
                    self.failures[unit.key] = error
            failed = self._attempt_units([unit for unit in batch if unit.key not in self.failures])
            if _list_scan_paths(batch[0]):
                failed = self._confirm_scan_failures(list(failed))
            self.failures |= {unit.key: failure.message for unit, failure in failed.items()}

    def _attempt_units(self, units: list[Unit]) -> dict[Unit, Failure]:
        failed, counter = {}, count(1)

        def record_result(unit: Unit, failure: Failure | None) -> None:
            if failure:
                failed[unit] = failure
            else:
                self._computed_keys.add(unit.key)
            self.progress(unit.operation.name, next(counter), len(units))

        if not units:
            return {}
        self.progress(units[0].operation.name, 0, len(units))
        if units[0].files and not self._shares_disk:
            for unit in units:
                record_result(unit, run_job(serialize_job(unit, self.store)))
        else:
            dispatch_units(units, self.store, self._connect, record_result)
        return failed

    def _confirm_scan_failures(self, units: list[Unit]) -> dict[Unit, Failure]:
        """Retry ``units``. A failure excludes a patient, so it must be an input error, and must occur twice."""
        failed = self._attempt_units(units)
        for unit, failure in failed.items():
            if not failure.is_input_error:
                raise HarmonError(
                    f"{format_values(_list_scan_paths(unit))}: {unit.operation.name} failed ({failure.message}). "
                    "The scan may be valid, so the study stops instead of excluding it. Finished work is kept: fix "
                    "the cause and run again, or remove the row from the cohort."
                )
            # A native reader reports a failing disk as it does a damaged file. Reading every byte tells them apart.
            for path in _list_scan_paths(unit) if unit.files else ():
                _read_in_full(Path(path))
        return failed


def _read_in_full(location: Path) -> None:
    for path in location.iterdir() if location.is_dir() else [location]:
        if not path.is_dir():
            hash_file(path)


def _list_scan_paths(unit: Unit) -> list[str]:
    """List the scans and masks that ``unit`` depends on. Empty unless it processes one row's scans."""
    files = [item.files for item in sort_topologically([unit]) if isinstance(item, Unit) and item.files]
    return list(
        dict.fromkeys(
            path for row_files in files for path in (*row_files.sequences.values(), *row_files.masks.values())
        )
    )


def _group_by_operation(units: list[Unit]) -> list[list[Unit]]:
    """Group ``units`` by operation, each operation after those that it depends on."""
    batches: dict[str, list[Unit]] = {}
    order: TopologicalSorter[str] = TopologicalSorter()
    for unit in units:
        batches.setdefault(unit.operation.name, []).append(unit)
        order.add(
            unit.operation.name,
            *(dependency.operation.name for dependency in unit.dependencies if isinstance(dependency, Unit)),
        )
    return [batches[name] for name in order.static_order() if name in batches]
