import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import harmon_tasks  # noqa: F401  (switches telemetry off)

# The tests install libraries inside the clone, as the Makefile does, and leave the user's own alone.
os.environ["HARMON_ENVIRONMENTS"] = str(Path(__file__).parents[1] / ".tools" / "environments")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public cohorts beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if directory.is_dir():
        return directory
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop("the public cohorts are not in ../shared/data")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Tests run side by side, and on arrays this small more threads only wait for each other."""
    with threadpool_limits(1):
        yield
