"""Runs the services of docker/compose.yaml as processes, with its own commands and variables.

Only addresses and paths change: each host is loopback, each port a free one, and each volume a directory.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.flows.runs import INSTRUMENTED_ENVIRONMENT, find_free_port, wait_until

ROOT = Path(__file__).parents[2]
_PROGRAM_DIRECTORIES = [
    Path(sys.executable).parent,
    ROOT / ".tools/services/bin",
    *Path("/usr/lib/postgresql").glob("*/bin"),
]
PATH = os.pathsep.join([*map(str, _PROGRAM_DIRECTORIES), os.environ["PATH"]])
_PORTS = ("5432", "8333", "9333", "8080", "8888", "4200", "5000", "8786")


def require_programs(*programs):
    if missing := [name for name in programs if not shutil.which(name, path=PATH)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{', '.join(missing)}: not installed; see .ci/run")


def run_compose_config(secrets, **variables):
    """What Compose itself makes of the file."""
    command = ["docker-compose", "-f", ROOT / "docker/compose.yaml", "--env-file", secrets, "config", "--format=json"]
    return subprocess.run(command, env={"PATH": PATH} | variables, capture_output=True, text=True)


def make_secrets(path):
    subprocess.run([sys.executable, ROOT / "docker/make_secrets.py", path], check=True)
    return path


class Stack(ExitStack):
    def __init__(self, directory, **variables):
        super().__init__()
        self._stop_events = {}
        self.directory, self.processes = directory, {}
        self.ports = {port: find_free_port() for port in _PORTS}
        self._compose = json.loads(run_compose_config(make_secrets(directory / ".env"), **variables).stdout)
        image = re.findall(r'([A-Z_]{8,})="?([\w]*)', (ROOT / "docker/Dockerfile").read_text().rpartition("ENV")[2])
        # Last bits depend on the processor that OpenBLAS is told it has, so the stack is told the same as the tests.
        processor = {name: value for name, value in os.environ.items() if name == "OPENBLAS_CORETYPE"}
        self._image = dict(image) | INSTRUMENTED_ENVIRONMENT | processor | {"PATH": PATH}

    def get_url(self, port):
        return f"http://127.0.0.1:{self.ports[port]}"

    def _localize(self, name, text):
        service = self._compose["services"][name]
        text = re.sub(rf"\b({'|'.join(self._compose['services'])})(?=:\d{{4}})|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(_PORTS)})\b", lambda port: str(self.ports[port[0]]), text)
        mounts = {
            volume["target"]: self.directory / volume["source"] / volume.get("volume", {}).get("subpath", "")
            for volume in service.get("volumes", [])
        }
        for mount in mounts.values():
            mount.mkdir(parents=True, exist_ok=True)
        mounts |= {config["target"]: self.directory / config["source"] for config in service.get("configs", [])}
        return re.sub(
            rf"(?<![^=])({'|'.join(mounts) or '/none'})(?=/|$)", lambda match: str(mounts[match[0]]), text, count=1
        )

    def get_environment(self, name):
        variables = self._compose["services"][name].get("environment", {})
        return self._image | {key: self._localize(name, value) for key, value in variables.items()}

    def start(self, name, *more, label=None, user=None, **variables):
        service, disk = self._compose["services"][name], self.directory / f"{label or name}-disk"
        disk.mkdir(exist_ok=True)
        for config in service.get("configs", []):
            content = self._compose["configs"][config["source"]]["content"]
            (self.directory / config["source"]).write_text(self._localize(name, content))
        command = [self._localize(name, word) for word in [*(service.get("entrypoint") or ()), *service["command"]]]
        with (disk / "log").open("ab") as log:
            process = self.processes[label or name] = subprocess.Popen(
                [*command, *more],
                env=self.get_environment(name) | {"HOME": str(disk), "TMPDIR": str(disk)} | variables,
                cwd="/" if user else disk,
                user=user,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(_stop_process, process)
        return process

    def start_with_restart(self, name, *arguments, label):
        """Apply the service's restart policy, as Compose would, until it is stopped."""
        assert self._compose["services"][name]["restart"] == "unless-stopped"
        is_stopped = self._stop_events[label] = threading.Event()

        def supervise():
            while not is_stopped.wait(1):
                if self.processes[label].poll() is not None:
                    self.start(name, *arguments, label=label)

        self.start(name, *arguments, label=label)
        threading.Thread(target=supervise, daemon=True).start()

    def stop(self, label):
        self._stop_events.get(label, threading.Event()).set()
        _stop_process(self.processes[label])

    def __exit__(self, *details):
        for event in self._stop_events.values():
            event.set()
        return super().__exit__(*details)

    def complete(self, name):
        assert self.start(name).wait(120) == 0, self.read_log(name)

    def read_log(self, label):
        return (self.directory / f"{label}-disk/log").read_text()

    def wait_until_healthy(self, name):
        test = [self._localize(name, word) for word in self._compose["services"][name]["healthcheck"]["test"][1:]]
        check = {"env": self._image, "capture_output": True}
        wait_until(lambda: subprocess.run(test, **check).returncode == 0, self.processes[name], interval=1)

    def start_postgres(self):
        """With what the official image's entry point does first."""
        user, variables = "nobody" if os.geteuid() == 0 else None, self.get_environment("postgres")
        directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        (directory / "password").write_text(variables["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(directory, user)
        login = ["-U", variables["POSTGRES_USER"]]
        initdb = ["initdb", *login, "--auth=scram-sha-256", "--pwfile=password", "--no-sync", "-E", "UTF8", "data"]
        subprocess.run(initdb, env=variables, cwd=directory, user=user, check=True, capture_output=True)
        self.start("postgres", "-k", "", "-F", user=user, PGDATA=str(directory / "data"))
        self.wait_until_healthy("postgres")
        self.psql = ["psql", "-w", "-h", "127.0.0.1", "-p", str(self.ports["5432"]), *login, "postgres"]
        secret = {"PGPASSWORD": variables["POSTGRES_PASSWORD"]}
        subprocess.run([*self.psql, "-f", self.directory / "databases"], env=variables | secret, check=True)

    def start_s3(self):
        # Its gRPC ports would be the others plus 10,000, which may be taken or too high.
        parts = ("master", "volume", "filer", "s3")
        self.start("s3", *(f"-{part}.port.grpc={find_free_port()}" for part in parts))
        self.wait_until_healthy("s3")
        self.complete("bucket")


def _stop_process(process):
    if process.poll() is None:
        descendants = psutil.Process(process.pid).children(recursive=True)
        if process.args[0] == "postgres":  # it must release its shared memory
            process.send_signal(signal.SIGQUIT)
            process.wait()
        for member in (process, *descendants):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
