import signal
import subprocess
import sys

import pytest

from sandbox.project import clear_killed_run


@pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")
def test_what_a_killed_run_left_is_cleared_and_another_projects_process_is_not(tmp_path):
    def plugin_of(folder):
        echo = [sys.executable, "-u", "-c", "print(); print(input())"]
        env = {"RAYSERVE_SANDBOX_PROJECT": str(folder)}
        return subprocess.Popen(echo, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    locks = tmp_path / "demo" / "state" / ".pulumi" / "locks"
    locks.mkdir(parents=True)
    with plugin_of(tmp_path / "demo") as ours, plugin_of(tmp_path / "demo-2") as other:
        assert ours.stdout.readline() == other.stdout.readline() == b"\n"
        clear_killed_run(tmp_path / "demo")
        assert ours.wait(timeout=30) == -signal.SIGKILL
        assert other.communicate(b"alive\n")[0] == b"alive\n"
    assert not locks.exists()
