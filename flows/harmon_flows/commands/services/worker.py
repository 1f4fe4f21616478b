from harmon.core.errors import InputError
from harmon_flows.services.dask_settings import MAX_MEMORY_FRACTION, execute_dask_command


def main(address: str, workers: int | None, host: str | None, name: str | None) -> int:
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    if not address.startswith("tls://") or (workers is not None and workers < 1):
        raise InputError(f"cannot start {workers or 'the'} workers for {address}. Try tls://HOST:8786 --workers 4.")
    processes = ("--nworkers", str(workers or CPU_COUNT), "--nthreads", "1")
    memory = ("--memory-limit", str(int(MAX_MEMORY_FRACTION * MEMORY_LIMIT)))
    options = [f"--{option}={value}" for option, value in (("host", host), ("name", name)) if value]
    execute_dask_command("worker", address, *processes, *memory, *options, "--preload", "harmon_tasks.worker")
