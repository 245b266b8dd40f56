"""Runs a command, and prints its seconds and the peak bytes of its largest process.

A child's peak starts at its parent's size, so the parent has to be this small.
"""

import os
import sys
import time

started = time.monotonic()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.monotonic() - started, usage.ru_maxrss * 1024, os.waitstatus_to_exitcode(status))
