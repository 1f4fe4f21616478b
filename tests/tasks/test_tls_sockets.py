import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import harmon_tasks.worker  # noqa: F401  (as every driver and worker does)
from harmon_flows.services.tls import write_certificates


def connect_sockets(directory):
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=directory / "ca.pem")
    server.load_cert_chain(directory / "cert.pem", directory / "key.pem")
    client.check_hostname = False
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(lambda: server.wrap_socket(listener.accept()[0], server_side=True))
        return client.wrap_socket(socket.create_connection(listener.getsockname())), accepted.result()


def test_a_failed_send_does_not_break_another_connection(tmp_path):
    write_certificates(tmp_path, 1)
    (broken, closed_peer), (healthy, peer) = (connect_sockets(tmp_path / "scheduler") for _ in range(2))
    with broken, healthy, peer:
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)  # consumes the session tickets, since reading them clears the error queue
        closed_peer.close()
        with pytest.raises(OSError):
            for _ in range(100):
                broken.send(b"data")
                time.sleep(0.01)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
