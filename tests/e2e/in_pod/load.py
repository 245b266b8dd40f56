"""Six clients of the trial application, none of which retries. Prints a line for each request, until /tmp/stop."""

import http.client
import json
import os
import select
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from ray.serve.generated.serve_pb2 import UserDefinedMessage
from ray.serve.generated.serve_pb2_grpc import UserDefinedServiceStub

TIMEOUT_S, STOP, END = 20, Path("/tmp/stop"), time.monotonic() + 900
stopping = threading.Event()


def over_http(path, ending=b"}", keep=True):
    connection = http.client.HTTPConnection(urlsplit(os.environ["RAY_SERVE_URL"]).netloc, timeout=TIMEOUT_S)

    def ask():
        # Like any pool, it does not use a connection that the server has closed.
        if not keep or (connection.sock and select.select([connection.sock], [], [], 0)[0]):
            connection.close()
        try:
            connection.request("GET", path)
            reply = connection.getresponse()
            body = reply.read()
        except Exception:
            connection.close()
            raise
        assert (reply.status, body.endswith(ending)) == (200, True), (reply.status, body[-200:])

    return ask


def over_grpc():
    stub = UserDefinedServiceStub(grpc.insecure_channel(os.environ["RAY_SERVE_GRPC_ADDRESS"]))
    return lambda: stub.Method1(UserDefinedMessage(), timeout=TIMEOUT_S)


def loop(kind, ask, pause_s):
    while not stopping.is_set():
        started, error = time.monotonic(), None
        try:
            ask()
        except Exception as failure:
            error = repr(failure)[:300]
        line = {"kind": kind, "started": started, "ended": time.monotonic(), "error": error}
        os.write(sys.stdout.fileno(), f"{json.dumps(line)}\n".encode())
        stopping.wait(pause_s)


CLIENTS = [
    ("fresh", over_http("/", keep=False), 0.3),
    ("kept alive", over_http("/"), 0.3),
    ("mostly idle", over_http("/"), 65),
    ("slow", over_http("/?sleep=5"), 0),
    ("streamed", over_http("/?stream=5", b"3\n4\n"), 0),
    ("gRPC", over_grpc(), 0.3),
]
for client in CLIENTS:
    threading.Thread(target=loop, args=client).start()
while not STOP.exists() and time.monotonic() < END:
    time.sleep(0.2)
stopping.set()
STOP.unlink(missing_ok=True)
