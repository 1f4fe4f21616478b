"""Records which results each run needs, so that the others can be pruned."""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from harmon.core.fingerprint import hash_json
from harmon_tasks.store import LostResultError, Store

_FORMAT_VERSION = 1
_KEY_PATTERN = re.compile("[0-9a-f]{64}")


class RunRecord(NamedTuple):
    name: str
    study: str
    mode: str
    time: float
    is_finished: bool
    keys: list[str]


def _open_record_store(store: Store) -> Store:
    return Store(f"{store.url.rstrip('/')}/runs")


class RunRecorder:
    """Records the keys that a run needs. Runs of a study never overlap, so it has one record of an unfinished run."""

    def __init__(self, store: Store, study: str, mode: str) -> None:
        self._record_store, self._run = _open_record_store(store), [study, mode]
        self._keys: list[str] = []

    def __call__(self, keys: set[str]) -> None:
        self._keys = sorted(keys)
        self._write_record(hash_json(self._run), is_finished=False)

    def finish(self) -> None:
        """Runs that need the same results share a record, so unchanged reruns do not displace earlier runs."""
        self._write_record(hash_json([self._run, self._keys]), is_finished=True)
        self._record_store.remove([hash_json(self._run)])

    def _write_record(self, name: str, *, is_finished: bool) -> None:
        self._record_store.save(
            name, {"version": _FORMAT_VERSION, "record": [*self._run, time.time(), is_finished, self._keys]}
        )


def read_run_records(store: Store) -> list[RunRecord]:
    """Return the records, newest first."""
    record_store, records = _open_record_store(store), []
    for name in record_store.keys():  # noqa: SIM118
        with suppress(LostResultError):
            records.append(RunRecord(name, *record_store.load(name)["record"]))
    return sorted(records, key=lambda record: -record.time)


def prune_store(store: Store, keep: int, forget: Collection[str] = (), *, dry_run: bool = False) -> dict[str, int]:
    """Removes what neither an unfinished run nor a study's last ``keep`` runs need, and returns its sizes by key."""
    # Results first: a run that starts meanwhile has recorded its keys before it writes them.
    sizes, records = store.get_sizes(), read_run_records(store)
    retained_records: list[RunRecord] = []
    for record in records:
        newer_count = sum(r.is_finished and (r.study, r.mode) == (record.study, record.mode) for r in retained_records)
        if record.study not in forget and (newer_count < keep or not record.is_finished):
            retained_records.append(record)
    required_keys = {key for record in retained_records for key in record.keys}
    unused_sizes = {
        key: size for key, size in sizes.items() if key not in required_keys and _KEY_PATTERN.fullmatch(key)
    }
    if not dry_run:
        store.remove(unused_sizes)
        _open_record_store(store).remove(
            {record.name for record in records} - {record.name for record in retained_records}
        )
    return unused_sizes
