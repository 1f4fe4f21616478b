"""A Prefect flow that does nothing, on the temporary server that Prefect starts for it."""

import os

import harmon_tasks  # noqa: F401  (switches telemetry off)

os.environ |= {"PREFECT_SERVER_EPHEMERAL_ENABLED": "true", "PREFECT_LOGGING_LEVEL": "ERROR"}
os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"

from prefect import flow


@flow
def do_nothing() -> None:
    pass


if __name__ == "__main__":
    do_nothing()
