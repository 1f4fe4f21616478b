"""Importing this module stops one broken TLS connection from closing a healthy one.

On Python 3.14 and 3.15, a failed send leaves its error in OpenSSL's queue for the thread, and the next read on any
other socket raises it. Dask serves all connections from one thread, so it would drop healthy workers and clients.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _call_with_empty_queue(operation: Callable[..., Any], *arguments: Any) -> Any:
    """If the error was another connection's, the second attempt does not raise it."""
    try:
        return operation(*arguments)
    except ConnectionError:
        # No public function clears the queue, but reporting this error does.
        with suppress(ssl.SSLError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
    return operation(*arguments)


class _RetryingSocket(ssl.SSLSocket):
    def read(self, len: int = 1024, buffer: Any = None) -> Any:
        return _call_with_empty_queue(super().read, len, buffer)

    def send(self, data: Any, flags: int = 0) -> int:
        return _call_with_empty_queue(super().send, data, flags)


ssl.SSLContext.sslsocket_class = _RetryingSocket
