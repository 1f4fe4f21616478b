"""Harmon's only calls to private APIs. Their tests fail if Prefect changes them.

Prefect's public way is ``prefect server start``, which slows a short study by over a fifth. Nothing public flushes
events. Imports are inside the functions, because the driver must not load the server.
"""

import sqlite3
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any


def import_app_factory() -> Callable[[bool], Any]:
    """Import the server, its slowest step. The result creates its ASGI application, with or without web pages."""
    with warnings.catch_warnings(action="ignore"):  # it warns that a new home does not exist yet
        from prefect.server.api.server import create_app

    return lambda with_ui: create_app(ephemeral=not with_ui)


def flush_events() -> None:
    """Send the queued events, which hold the states of task runs, before the server stops."""
    from prefect.events.worker import EventsWorker

    EventsWorker.drain_all()


def create_database_if_empty(path: Path) -> None:
    """Migrate in memory, then copy in one transaction: an interrupted migration would corrupt the database."""
    with closing(sqlite3.connect(path, timeout=60)) as database, closing(sqlite3.connect(":memory:")) as memory:
        if not database.execute("select 1 from sqlite_master").fetchone():
            _migrate(memory)
            memory.backup(database)


def _migrate(memory: sqlite3.Connection) -> None:
    """Prefect's server runs the same migrations through an asynchronous driver, in three times as long."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory
    from prefect.server.database import provide_database_interface
    from prefect.server.database.alembic_commands import alembic_config
    from sqlalchemy import create_engine
    from sqlalchemy.exc import SAWarning

    prefect, scripts = provide_database_interface(), ScriptDirectory.from_config(alembic_config())
    scripts.version_locations = [str(prefect.orm.versions_dir)]
    with create_engine("sqlite://", creator=lambda: memory).connect() as connection:
        options = {"target_metadata": prefect.Base.metadata, "transactional_ddl": True}
        context = MigrationContext.configure(connection, opts=options)
        with context.begin_transaction(), Operations.context(context):
            with warnings.catch_warnings(action="ignore", category=SAWarning):
                for revision in reversed(list(scripts.walk_revisions())):
                    revision.module.upgrade()
            context.stamp(scripts, "head")
