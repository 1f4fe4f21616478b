import subprocess
from contextlib import ExitStack

import pytest

from harmon.core.errors import HarmonError
from harmon_flows.services.dask_cluster import DaskCluster
from harmon_flows.services.tls import write_certificates
from tests.flows.runs import find_free_port, is_listening, wait_until
from tests.support import build_command, build_environment


def test_a_worker_with_another_version_is_refused_on_connecting(tmp_path, monkeypatch):
    write_certificates(tmp_path / "tls", 1)
    other = tmp_path / "other/harmon_radiomics-9.9.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Metadata-Version: 2.1\nName: harmon-radiomics\nVersion: 9.9\n")
    monkeypatch.setenv("HARMON_TLS", str(tmp_path / "tls/client"))
    port = find_free_port()
    address = f"tls://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(role, *arguments, **variables):
            variables = build_environment(tmp_path / "home", HARMON_TLS=tmp_path / "tls" / role, **variables)
            process = stack.enter_context(subprocess.Popen(build_command(role, *arguments), env=variables))
            stack.callback(process.terminate)
            return process

        scheduler = start("scheduler", "--port", port)
        wait_until(lambda: is_listening(port), scheduler)
        with DaskCluster(None, address) as cluster:
            client = cluster.get_client()
            start("worker", address, "--workers", 1, "--host", "127.0.0.1", PYTHONPATH=other.parent)
            client.wait_for_workers(1, timeout=120)
        with (
            pytest.raises(HarmonError, match=r"has harmon-radiomics 9\.9 instead of"),
            DaskCluster(None, address) as cluster,
        ):
            cluster.get_client()
