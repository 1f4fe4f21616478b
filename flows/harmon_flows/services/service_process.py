"""A service in a process of its own, which ends when its standard input closes, even if its parent was killed."""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from harmon.core.errors import HarmonError
from harmon_tasks.home import ensure_home_directory

LOOPBACK = "127.0.0.1"
_STOP_TIMEOUT_SECONDS = 10
_CLEANUP_TIMEOUT_SECONDS = 2


class ServiceProcess:
    """Runs a module, which calls ``wait_for_start_signal`` before any side effect, then ``send_connection_details``."""

    def __init__(self, module: str, environment: Mapping[str, str], *, is_deferred: bool = False) -> None:
        self._log_name = f"{module.rpartition('.')[2]}.log"
        self._is_started = False
        # Its own session keeps Ctrl-C from it, so that the flow can still record how it ended.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | dict(environment),
            start_new_session=True,
        )
        if not is_deferred:
            self.send_start_signal()

    @property
    def log_path(self) -> Path:
        return ensure_home_directory("logs") / self._log_name

    def send_start_signal(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # ``connection_details`` reports it
            self._process.stdin.write(json.dumps(str(self.log_path)).encode() + b"\n")
        self._is_started = True

    @cached_property
    def connection_details(self) -> dict[str, Any]:
        """Blocks until the service is ready."""
        assert self._process.stdout
        for line in self._process.stdout:
            if line.startswith(b"{"):
                return json.loads(line)
        raise HarmonError(f"A service did not start. Its log is {self.log_path}.")

    def stop(self) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_TIMEOUT_SECONDS if self._is_started else 0)
        if os.name == "posix":
            # A service that was itself killed could not terminate its children.
            self._send_group_signal(signal.SIGTERM)
            # The resource tracker holds this pipe open until it has cleaned up.
            while select.select([self._process.stdout], [], [], _CLEANUP_TIMEOUT_SECONDS)[0]:
                if not self._process.stdout.read(4096):
                    break
            self._send_group_signal(signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()

    def _send_group_signal(self, signal_number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal_number)


@contextmanager
def freeze_imported_objects() -> Iterator[None]:
    """Exclude objects created in the block from garbage collection. Use only in a service process."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def wait_for_start_signal() -> None:
    """Block until the parent sends the path of the log file, then redirect standard error to it."""
    if not (line := sys.stdin.readline()):
        os._exit(0)
    with Path(json.loads(line)).open("ab") as log:
        os.dup2(log.fileno(), 2)


def send_connection_details(**details: Any) -> None:
    with suppress(BrokenPipeError):
        os.write(1, b"\n" + json.dumps(details).encode() + b"\n")
    os.dup2(2, 1)


def register_parent_exit_callback(callback: Callable[[], None]) -> None:
    def wait_for_parent_exit() -> None:
        os.read(0, 1)
        callback()

    threading.Thread(target=wait_for_parent_exit, daemon=True).start()


def exit_with_descendants() -> None:
    """Terminates descendants too, since one that is inside a native call would not notice."""
    # multiprocessing's resource tracker ignores SIGTERM. It removes named locks from shared memory, and then exits.
    for descendant in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            descendant.terminate()
    os._exit(0)


def serve_asgi_app(app: Any, on_start: Callable[[], None] = lambda: None) -> None:
    """Serve an ASGI application on a free loopback port until the parent exits."""
    import uvicorn

    listener = socket.create_server((LOOPBACK, 0))
    # Without it, each reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_start()
            send_connection_details(url=f"http://{LOOPBACK}:{listener.getsockname()[1]}")

    server = Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    register_parent_exit_callback(lambda: setattr(server, "should_exit", True))
    server.run([listener])
    exit_with_descendants()
