"""A cache entry that is either complete or made again."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from sandbox.system import CACHE, locked, step


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    title: str
    minutes: float
    """Roughly how long `make` takes on two cores."""
    recipe: tuple[object, ...]
    """All that the result depends on. A change gives a new folder."""
    make: Callable[[Path], None]

    @property
    def folder(self) -> Path:
        return CACHE / "parts" / f"{self.name}-{hashlib.sha256(repr(self.recipe).encode()).hexdigest()[:10]}"

    @property
    def ready(self) -> bool:
        return (self.folder / ".complete").exists()

    def get(self) -> Path:
        with locked(self.name):
            if not self.ready:
                # Made in place, because conda packages cannot be moved.
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir(parents=True)
                with step(f"{self.title} (about {self.minutes:g} min, once)"):
                    self.make(self.folder)
                (self.folder / ".complete").touch()
        return self.folder


def get_all(*parts: Part) -> None:
    """Side by side, so that the downloads run while the compilers do."""
    failures: list[Exception] = []

    def get(part: Part) -> None:
        try:
            part.get()
        except Exception as error:
            failures.append(error)

    # An executor's threads would hold up Ctrl-C.
    threads = [Thread(target=get, args=(part,), daemon=True) for part in set(parts) if not part.ready]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
