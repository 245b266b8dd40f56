import os
import sys

from benchmarks.bench import Bench
from benchmarks.rows import ROWS
from benchmarks.table import Figure, table
from sandbox.system import SandboxError, locked, step


def main() -> None:
    wanted = os.environ.get("ROWS", "").replace(",", " ").split() or list(ROWS)
    rounds = os.environ.get("ROUNDS") or "3"
    if not (set(wanted) <= ROWS.keys() and rounds.isdecimal() and int(rounds)):
        sys.exit(f"error: ROUNDS takes a number from 1, and ROWS any of: {' '.join(ROWS)}")
    # Or every run would compile the library again, which a user's does not.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    figures: list[Figure] = []
    with locked("bench"):
        bench = Bench(int(rounds))
        bench.cluster.stop()
        try:
            for name in sorted(set(wanted), key=list(ROWS).index):
                with step(f"Measuring {name}"):
                    figures += ROWS[name](bench)
        finally:
            print(f"\n{table(figures)}")
            bench.cluster.stop()


try:
    main()
except SandboxError as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
