"""Timing commands in turns."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from sandbox.system import CHECKOUT, SandboxError

PROGRAMS = Path(__file__).parent / "programs"
T = TypeVar("T")


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


def cost(*command: str | Path, env: Mapping[str, str] = os.environ, cwd: Path = CHECKOUT, status: int = 0) -> Cost:
    words = [str(word) for word in command]
    timer = [sys.executable, "-IS", str(PROGRAMS / "timer.py")]
    done = subprocess.run([*timer, *words], env=env, cwd=cwd, capture_output=True, text=True)
    if done.stdout.split()[2:] != [str(status)]:
        raise SandboxError(f"`{shlex.join(words)}` did not exit with {status}:\n{done.stderr[-3000:]}")
    return Cost(*map(float, done.stdout.split()[:2]))


def in_turns(rounds: int, *works: Callable[[], T], warm_up: bool = True) -> list[list[T]]:
    """Each work's results. Every other round runs backwards, so that none always goes first."""
    for work in works if warm_up else ():
        work()
    results: list[list[T]] = [[] for _ in works]
    for number in range(rounds):
        for work, own in list(zip(works, results, strict=True))[:: -1 if number % 2 else 1]:
            own.append(work())
    return results


def seconds(costs: Sequence[Cost]) -> list[float]:
    return [one.seconds for one in costs]


def megabytes(costs: Sequence[Cost]) -> list[float]:
    return [one.peak_bytes / 1e6 for one in costs]
