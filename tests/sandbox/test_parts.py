from pathlib import Path

import pytest

from sandbox import system
from sandbox.cluster import host, isolation
from sandbox.parts import part


def test_a_part_that_was_cut_short_is_made_again_and_then_kept(tmp_path, monkeypatch):
    for module in (system, part):
        monkeypatch.setattr(module, "CACHE", tmp_path)
    attempts = []

    def make(folder):
        attempts.append(folder)
        (folder / f"attempt-{len(attempts)}").touch()
        if len(attempts) == 1:
            raise KeyboardInterrupt

    tool = part.Part("tool", "Making a tool", 1, ("1.0",), make)
    with pytest.raises(KeyboardInterrupt):
        tool.get()
    assert [file.name for file in tool.get().glob("attempt-*")] == ["attempt-2"]
    tool.get()
    assert len(attempts) == 2
    assert not part.Part("tool", "Making a tool", 1, ("2.0",), make).ready


def test_a_machine_that_cannot_run_the_cluster_is_told_why(monkeypatch):
    monkeypatch.setattr(host.platform, "system", lambda: "Darwin")
    assert "needs Linux" in host.obstacle()


def test_a_folder_that_the_cluster_would_hide_is_refused():
    isolation.refuse_covered(Path("/var/library/cache"))
    with pytest.raises(system.SandboxError, match="would hide /var/lib/ci/cache"):
        isolation.refuse_covered(Path("/home/me"), Path("/var/lib/ci/cache"))
