"""Imported by the process that embedded workers are forked from."""

import os
from importlib import import_module

from harmon_flows.services.service_process import freeze_imported_objects

with freeze_imported_objects():
    for module in ("distributed", "harmon_tasks.worker", "optuna", "xgboost", *os.environ["HARMON_PRELOAD"].split()):
        import_module(module)
    # Numba sets up its compiler on first use, which each worker would otherwise repeat.
    import_module("numba").njit(lambda: None)()
