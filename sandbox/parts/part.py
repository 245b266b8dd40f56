"""A cache entry that is either complete or made again."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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
