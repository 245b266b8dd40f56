"""The one way into the cluster: from a socket on the host's loopback to the API server."""

import socket
import threading
from contextlib import suppress

from sandbox.cluster.layout import API_PORT


def _copy(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _serve(caller: socket.socket) -> None:
    with suppress(OSError), caller, socket.create_connection(("127.0.0.1", API_PORT)) as api:
        replies = threading.Thread(target=_copy, args=(api, caller), daemon=True)
        replies.start()
        _copy(caller, api)
        replies.join()


def relay(listener: socket.socket) -> None:
    """`listener` was opened outside the namespace, and a socket stays in the network where it was made."""
    while True:
        threading.Thread(target=_serve, args=(listener.accept()[0],), daemon=True).start()
