"""Running programs, waiting for conditions and reporting progress."""

import fcntl
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

CHECKOUT = Path(__file__).resolve().parent.parent
SAMPLE = CHECKOUT / "examples" / "embedder"
CACHE = Path(
    os.environ.get("RAYSERVE_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rayserve-infra"
).resolve()


class SandboxError(Exception):
    """A failure whose message is all that the user needs."""


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None, stdin: str = "") -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env={**os.environ, **(env or {})}, cwd=cwd, input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        raise SandboxError(f"`{shlex.join(words)}` failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def wait_for(what: str, condition: Callable[[], object], timeout_s: float, poll_s: float = 0.25) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(f"gave up after {timeout_s:.0f} s of waiting for {what}")
        time.sleep(poll_s)


def processes_with(place: Literal["cmdline", "environ"], *words: str) -> list[int]:
    """Our processes are known by what they were given: a stored id could be stale or never written."""
    wanted = os.fsencode("\0".join(["", *words, ""]))
    found = []
    for file in Path("/proc").glob(f"[0-9]*/{place}"):
        with suppress(OSError):
            if wanted in b"\0" + file.read_bytes():
                found.append(int(file.parent.name))
    return found


def kill(processes: Iterable[int]) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


@contextmanager
def step(title: str) -> Iterator[None]:
    print(f"==> {title}", flush=True)
    started = time.monotonic()
    yield
    print(f"    {title.partition(' (')[0]}: done in {time.monotonic() - started:.0f} s", flush=True)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Makes other runs wait. The kernel frees the lock of a run that is killed."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if threading.current_thread() is threading.main_thread():
                print(f"Waiting for another run that is using {name}.", flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
