"""Serializes the runs of one study, and marks those of killed processes as crashed."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from prefect import get_client, tags
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.concurrency.sync import concurrency
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.states import Crashed, State

_LEASE_SECONDS = 60
_UNFINISHED_FILTER: dict[str, Any] = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
_log = logging.getLogger(__name__)


@contextmanager
def acquire_study_lock(study: str, *, across_machines: bool) -> Iterator[None]:
    """Flows in the block are tagged with the study. Within one home, the caller's file lock serializes runs."""
    name = f"harmon:{study}"
    with ExitStack() as stack:
        client = stack.enter_context(get_client(sync_client=True))
        if across_machines:
            _ensure_concurrency_limit(client, name)
            # A lease expires if its holder is killed, and a holder that cannot renew it stops.
            stack.enter_context(concurrency(name, lease_duration=_LEASE_SECONDS, strict=True))
        _mark_abandoned_runs_crashed(client, name)
        stack.enter_context(tags(name))
        yield


def _ensure_concurrency_limit(client: SyncPrefectClient, name: str) -> None:
    try:
        if client.read_global_concurrency_limit_by_name(name).active_slots:
            _log.warning("Waiting for another run that holds %s.", name)
    except ObjectNotFound:
        with suppress(ObjectAlreadyExists):
            client.create_global_concurrency_limit(GlobalConcurrencyLimitCreate(name=name, limit=1))


def _mark_abandoned_runs_crashed(client: SyncPrefectClient, tag: str) -> None:
    """Only the holder of the lock applies ``tag``, so any unfinished run that has it has lost its process."""
    crashed: State = Crashed(message="Its process was killed. The next run of the study resumed from its results.")
    tagged = {"tags": {"all_": [tag]}}
    for task_run in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate(tagged),
        task_run_filter=TaskRunFilter.model_validate(_UNFINISHED_FILTER),
    ):
        client.set_task_run_state(task_run.id, crashed, force=True)
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(tagged | _UNFINISHED_FILTER)):
        scheduled = run.parent_task_run_id and client.read_task_run(run.parent_task_run_id).flow_run_id
        if scheduled and client.read_flow_run(scheduled).state_name == "Running":
            client.set_flow_run_state(scheduled, crashed, force=True)
        client.set_flow_run_state(run.id, crashed, force=True)
