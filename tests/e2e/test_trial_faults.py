"""Red says why, and a corrected stack recovers. `make e2e` causes a few faults, and `make faults` all of them."""

import os
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.e2e.recording import STEPS, record
from tests.e2e.trial import application, worker
from tests.faults import FAULTS, HUB_KEY

ALWAYS = ["private-image", "quota", "crash", "constructor", "config-rejected"]


@contextmanager
def watching(trial, wanted):
    """Yields a function that gives the time at which the cluster first showed what is wanted."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit(record, trial.live.kubeconfig, wanted, save=bool(os.environ.get("RECORD"))).result


@pytest.fixture
def case(trial, name):
    """Going back is part of the test. A failed test goes back too, or it would fail the next."""
    case = FAULTS[name]
    if case.before:
        trial.kubectl(*shlex.split(case.before))
    pods = trial.names("pods")
    yield case
    if case.after:
        trial.kubectl(*shlex.split(case.after))
    trial.up()
    assert HUB_KEY not in trial.live.pulumi("dev", "stack", "export")
    assert trial.ask()["args"] == {}
    assert case.promoted or trial.names("pods") <= pods, "going back started a pod"


@pytest.mark.parametrize("name", FAULTS if os.environ.get("EVERY_FAULT") else ALWAYS)
def test_a_fault_is_explained_and_going_back_recovers(trial, name, case):
    with watching(trial, {name: case.is_told_by}) as shown_at:
        said = trial.up(case.edit, stack=case.stack, succeeds=False)
        print(f"\nred {time.monotonic() - shown_at():.0f} s after the cluster showed it")
    assert [
        words for words in (f"[{case.rule}]", *case.says, "traffic: ", "GPUs: ", "help: ") if words not in said
    ] == [], said
    assert HUB_KEY not in said
    if not case.promoted:
        if "traffic: nothing is serving" not in said:
            assert trial.ask()["args"] == {}
        diagnosis = trial.diagnose()
        assert (diagnosis.returncode, f"[{case.rule}]" in diagnosis.stdout) == (1, True), diagnosis
        assert HUB_KEY not in diagnosis.stdout


def test_a_cause_that_is_mended_outside_the_stack_is_not_blamed_again(trial):
    weights = application(args={"weights": "/tmp/mended"})
    assert "traffic: nothing is serving" in trial.up(weights, succeeds=False)
    [pod] = (name for name in trial.names("pods") if "worker" in name)
    trial.kubectl("exec", pod, "--container=ray", "--", "touch", "/tmp/mended")
    trial.up(weights)
    assert trial.ask()["args"] == {"weights": "/tmp/mended"}


def test_a_failed_attempt_that_fills_the_pool_does_not_block_the_next(trial):
    assert "still holds 3 on gpu-node" in trial.up(
        worker(gpus=3, env={"KEY": {"secret": "absent", "key": "k"}}), succeeds=False
    )
    with watching(trial, STEPS if os.environ.get("RECORD") else {}) as finished:
        trial.up(worker(gpus=3, env={"EDITION": "next"}), application(args={"load_s": 3}))
        assert trial.ask()["edition"] == "next"
        finished()
