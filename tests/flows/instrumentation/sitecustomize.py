"""Loaded by every Python process of an instrumented run: it records connections, and injects faults into units."""

import ctypes
import functools
import json
import os
import pkgutil
import signal
import sys
from pathlib import Path


def _record_connection(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    else:
        host = arguments[0] if event in ("socket.getaddrinfo", "socket.gethostbyname") else None
    if host:
        if log := os.environ.get("CONNECTIONS"):
            with Path(log).open("a") as file:
                print(os.getpid(), host, file=file)
        if host not in ("127.0.0.1", b"127.0.0.1", "::1", "localhost"):
            raise OSError(f"{host} is beyond loopback")


def _disconnect_worker():
    from distributed import get_worker

    worker = get_worker()
    worker.loop.add_callback(worker.batched_stream.comm.abort)


_FAULTS = {
    "disconnect": _disconnect_worker,
    "segfault": lambda: ctypes.string_at(0),
    "memory": lambda: bytearray(1 << 60),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "kill scheduler": lambda: os.kill(os.getppid(), signal.SIGKILL),
}


def _resolve_with_faults(name, resolve=pkgutil.resolve_name):
    """FAULTS lists a stage, a text in its settings, a fault, and a marker file that limits it to one occurrence."""
    function = resolve(name)
    if not name.startswith("harmon."):
        return function

    @functools.wraps(function)
    def run_with_faults(*parents, **settings):
        for stage, text, fault, marker_path in json.loads(os.environ["FAULTS"]):
            if (
                stage == function.__name__
                and text in json.dumps(settings, default=repr)
                and not (marker_path and Path(marker_path).exists())
            ):
                if marker_path:
                    Path(marker_path).touch()
                _FAULTS[fault]()
        return function(*parents, **settings)

    return run_with_faults


sys.addaudithook(_record_connection)
if "FAULTS" in os.environ:
    pkgutil.resolve_name = _resolve_with_faults
