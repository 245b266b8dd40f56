"""Requests from another pod while something changes."""

import subprocess
from contextlib import contextmanager

from sandbox.cluster.layout import CONTEXT
from sandbox.system import wait_for

# At most 3000 requests, each on a new connection and with no retry.
CLIENT = """
for _ in $(seq 3000); do
  [ -e /stop ] && break
  timeout 20 wget -qO- "$1" 2>&1 || echo " LOST"; echo
  sleep 0.2
done
rm -f /stop
"""


@contextmanager
def steady_requests(live, url, log):
    command = ["kubectl", f"--context={CONTEXT}", "exec", "client", "--", "sh", "-c", CLIENT, "sh", url]
    with log.open("w") as output, subprocess.Popen(command, env=live.project.env, stdout=output) as client:
        try:
            wait_for("a first answer", lambda: "{" in log.read_text(), 30)
            yield
            assert client.poll() is None, "the requests ended early"
        finally:
            live.kubectl("exec", "client", "--", "touch", "/stop")
