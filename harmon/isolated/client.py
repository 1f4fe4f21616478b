"""Calls functions in another Python environment, through one long-lived subprocess for each environment."""

import atexit
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from harmon.core.errors import HarmonError
from harmon.isolated.scripts import server

# The key includes the process id, because a forked process must not use its parent's pipes.
_servers: dict[tuple[int, Path], subprocess.Popen[bytes]] = {}
_lock = threading.Lock()


def call_function(python_executable: Path, script: Path, function_name: str, arguments: dict[str, Any]) -> Any:
    """An exception or a crash in the subprocess raises ``HarmonError``, never ``InputError``: it excludes no row."""
    key = os.getpid(), python_executable
    with _lock:
        if key not in _servers:
            command = [str(python_executable), "-I", server.__file__]
            _servers[key] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = _servers[key]
        assert process.stdin and process.stdout
        try:
            server.write_message(process.stdin, [str(script), function_name, arguments])
            response = server.read_message(process.stdout)
        except BaseException as error:
            # After an interruption, the next call would otherwise read this call's response.
            _stop_server(key)
            if not isinstance(error, OSError | EOFError):
                raise
            raise HarmonError(
                f"{python_executable} exited with status {process.returncode} during {function_name}."
            ) from error
    if "error" in response:
        raise HarmonError(f"{function_name} failed in {python_executable}: {response['error']}")
    return response["result"]


def _stop_server(key: tuple[int, Path]) -> None:
    with suppress(OSError), _servers.pop(key) as process:
        process.kill()


@atexit.register
def _stop_servers() -> None:
    for key in [key for key in _servers if key[0] == os.getpid()]:
        _stop_server(key)
