"""The private APIs of Prefect that Harmon calls. A failure here means that Prefect has changed one."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from harmon_flows.services.prefect_internals import create_database_if_empty
from tests.support import build_environment, run_python


def dump_database(path):
    """The clauses of each table, since their order differs from one migration run to the next, and all rows."""
    with closing(sqlite3.connect(path)) as database:
        return sorted(
            sorted(line.strip(" ,\t") for line in statement.splitlines()) for statement in database.iterdump()
        )


def test_it_is_what_prefects_own_command_makes(tmp_path):
    upgrade = [sys.executable, "-m", "prefect", "server", "database", "upgrade", "--yes"]
    subprocess.run(upgrade, env=build_environment(tmp_path, PREFECT_HOME=tmp_path), check=True, capture_output=True)
    create_database_if_empty(tmp_path / "own.db")
    assert dump_database(tmp_path / "own.db") == dump_database(tmp_path / "prefect.db")


def test_a_database_in_use_is_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "prefect.db")) as database:
        database.execute("create table flow (name)")
    before = dump_database(tmp_path / "prefect.db")
    create_database_if_empty(tmp_path / "prefect.db")
    assert dump_database(tmp_path / "prefect.db") == before


def test_the_embedded_server_serves_only_its_api_and_no_event_stays_queued(tmp_path):
    script = """
from harmon_flows.services.prefect_server import PrefectServer
import httpx
from prefect.events import emit_event
from prefect.events.worker import EventsWorker

with PrefectServer() as server:
    with server.connect():
        for _ in range(50):
            emit_event("harmon.test", {"prefect.resource.id": "test"})
        worker = EventsWorker.instance()
    print("stopped:", worker._stopped, "queued:", worker._queue.qsize())
    login = tuple(server.password.split(":"))
    for path in ("api/flows/count", "runs"):
        method = "POST" if path.startswith("api") else "GET"
        print(path, httpx.request(method, f"{server.url}/{path}", auth=login, trust_env=False).status_code)
"""
    assert run_python(script, tmp_path / "home").splitlines() == [
        "stopped: True queued: 0",
        "api/flows/count 200",
        "runs 404",
    ]
