"""Requests from a pod. Times are by the monotonic clock, which a local cluster shares with its host."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from statistics import median

CONNECTIONS = 4
LOAD_S = 2
MOST_REQUESTS = 5000


def answer(connection: HTTPConnection) -> str:
    connection.request("GET", "/")
    reply = connection.getresponse()
    body = reply.read().decode()
    if reply.status != 200:
        raise HTTPException(f"{reply.status}: {body}")
    return body


def first_answer(address: str, text: str) -> None:
    """Prints when an answer first holds the text."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        with suppress(OSError, HTTPException), closing(HTTPConnection(address, timeout=0.5)) as connection:
            if text in answer(connection):
                print(time.monotonic())
                return
        time.sleep(0.1)
    sys.exit(f"{address} never answered with {text}")


def latencies(address: str) -> list[float]:
    """Each request follows the last one's end, on a connection that is kept open."""
    found: list[float] = []
    deadline = time.monotonic() + LOAD_S
    with closing(HTTPConnection(address, timeout=10)) as connection:
        while (started := time.monotonic()) < deadline and len(found) < MOST_REQUESTS:
            answer(connection)
            found.append(time.monotonic() - started)
    return found


def load(address: str) -> None:
    """Prints the median seconds of a request on one connection, and the requests a second on several."""
    alone, started = median(latencies(address)), time.monotonic()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        answered = sum(map(len, pool.map(latencies, [address] * CONNECTIONS)))
    print(alone, answered / (time.monotonic() - started))


if __name__ == "__main__":
    first_answer(*sys.argv[1:]) if sys.argv[2:] else load(sys.argv[1])
