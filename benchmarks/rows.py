"""The rows of the table."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import yaml

from benchmarks import stacks
from benchmarks.bench import SHARED_OPERATOR, UP, Bench, declare, pulumi
from benchmarks.measure import Cost, cost, in_turns, megabytes, seconds
from benchmarks.parts import USER_VENV
from benchmarks.table import WITHIN_NOISE, Figure, times_at_most, times_faster, under
from sandbox.project import Project
from sandbox.system import SandboxError

Figures = Iterator[Figure]
_OURS = f"trial-serve-svc.{stacks.TRIAL_NAMESPACE}.svc:8000"
_BY_HAND = "by-hand-serve-svc.default.svc:8000"
# What takes seconds can afford more rounds.
_QUICK = 3


def _check(path: Path | str, status: int = 0) -> Cost:
    return cost(USER_VENV.get() / "bin" / "rayserve-infra", "check", path, status=status)


def check(bench: Bench) -> Figures:
    # It exits with 1 for the values that prod leaves to be filled in.
    prod = partial(_check, "stacks/Pulumi.prod.yaml", status=1)
    ours, helm = in_turns(bench.rounds * _QUICK, prod, partial(cost, *bench.helm("template", "--include-crds")))
    yield Figure("`check` of prod", "s", times_at_most(2), seconds(ours), "`helm template`", seconds(helm))
    yield Figure("Its memory", "MB", under(80, "MB"), megabytes(ours), "`helm template`", megabytes(helm))


def _checks(bench: Bench, *settings: stacks.Settings) -> list[list[Cost]]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"Pulumi.{number}.yaml") for number in range(len(settings))]
        for file, own in zip(files, settings, strict=True):
            # Through JSON, or YAML would write what is repeated as an alias.
            file.write_text(yaml.safe_dump(json.loads(json.dumps({"config": {"rayserve:context": "any", **own}}))))
        return in_turns(bench.rounds, *(partial(_check, file) for file in files))


def _growth(work: str, large: Sequence[Cost], baseline: str, small: Sequence[Cost]) -> Figures:
    yield Figure(work, "s", times_at_most(11), seconds(large), baseline, seconds(small))
    yield Figure("Its memory", "MB", times_at_most(11), megabytes(large), baseline, megabytes(small))


def check_many(bench: Bench) -> Figures:
    large, small = _checks(bench, stacks.many_services(100), stacks.many_services(10))
    yield from _growth("`check` of 100 services", large, "10 services", small)


def replicas(bench: Bench) -> Figures:
    large, small = map(seconds, _checks(bench, stacks.many_replicas(10_000), stacks.many_replicas(4)))
    yield Figure("`check` of 10,000 replicas", "s", times_at_most(2), large, "4 replicas", small)


def _until_answered(bench: Bench, address: str, text: str, deploy: Callable[[], object]) -> tuple[float, float]:
    """The seconds from the start to the first answer with this text, and from that to the end of `deploy`."""
    _ = bench.client
    with ThreadPoolExecutor() as pool:
        polling, started = pool.submit(bench.from_a_pod, address, text), time.monotonic()
        deploy()
        ended, [answered] = time.monotonic(), polling.result()
    return answered - started, ended - answered


def _up_until_answered(bench: Bench, project: Project, text: str) -> tuple[float, float]:
    took, lag = _until_answered(bench, _OURS, text, partial(pulumi, project, *UP))
    if lag < 0:
        raise SandboxError(f"`up` ended {-lag:.1f} s before the new version answered")
    return took, lag


def first_up(bench: Bench) -> Figures:
    lags = []

    def with_pulumi() -> float:
        project = bench.project("first")
        declare(project, stacks.trial())
        took, lag = _up_until_answered(bench, project, "pid")
        lags.append(lag)
        bench.remove_kuberay()
        return took

    def install_and_apply() -> None:
        bench.install_with_helm()
        bench.apply_by_hand()

    def by_hand() -> float:
        took, _ = _until_answered(bench, _BY_HAND, "pid", install_and_apply)
        bench.remove_kuberay()
        return took

    ours, theirs = in_turns(bench.rounds, with_pulumi, by_hand, warm_up=False)
    yield Figure("First `up` until the first answer", "s", times_at_most(1.2), ours, "Helm and kubectl", theirs)
    yield Figure("From that answer to `up` returning", "s", under(3, "s"), lags)


def _unchanged(rounds: int, command: Sequence[str], *projects: Project, warm_up: bool = True) -> list[list[float]]:
    works = (partial(pulumi, project, *command, "--expect-no-changes") for project in projects)
    return [seconds(costs) for costs in in_turns(rounds, *works, warm_up=warm_up)]


def plain(bench: Bench) -> Figures:
    theirs, ours = _unchanged(bench.rounds, ["preview"], bench.plain, bench.dev, warm_up=False)
    yield Figure("`preview` of dev, no change", "s", times_faster(6), ours, "The plain program", theirs)


def state(bench: Bench) -> Figures:
    files = [next(project.folder.glob("state/.pulumi/stacks/*/dev.json")) for project in (bench.plain, bench.dev)]
    theirs, ours = ([len(json.dumps(json.loads(file.read_bytes()), separators=(",", ":"))) / 1e3] for file in files)
    yield Figure("State of dev, as compact JSON", "KB", under(200, "KB"), ours, "The plain program", theirs)
    theirs, ours = ([file.stat().st_size / 1e3] for file in files)
    yield Figure("The same, as the CLI indents it", "KB", under(200, "KB"), ours, "The plain program", theirs)


def preview(bench: Bench) -> Figures:
    ours, floor = _unchanged(bench.rounds * _QUICK, ["preview"], bench.dev, bench.floor)
    yield Figure("`preview` of dev, no change", "s", times_at_most(1.4), ours, "The floor", floor)


def up(bench: Bench) -> Figures:
    ours, floor = _unchanged(bench.rounds * _QUICK, UP, bench.dev, bench.floor)
    yield Figure("`up` of dev, no change", "s", times_at_most(1.6), ours, "The floor", floor)


def preview_many(bench: Bench) -> Figures:
    _ = bench.dev  # For its operator.
    projects = {size: bench.project(f"many-{size}") for size in (100, 10)}
    for size, project in projects.items():
        declare(project, stacks.many_services(size), SHARED_OPERATOR)
    works = (partial(pulumi, project, "preview") for project in projects.values())
    large, small = in_turns(bench.rounds, *works, warm_up=False)
    yield from _growth("`preview` of 100 new services", large, "10 services", small)


def request(bench: Bench) -> Figures:
    _ = bench.trial
    _until_answered(bench, _BY_HAND, "pid", bench.apply_by_hand)
    loads = in_turns(bench.rounds * _QUICK, *(partial(bench.from_a_pod, address) for address in (_OURS, _BY_HAND)))
    bench.kubectl("delete", "rayservice/by-hand", "configmap/by-hand")
    ours, theirs = ([latency * 1000 for latency, _ in own] for own in loads)
    yield Figure("A request's latency", "ms", WITHIN_NOISE, ours, "A RayService by hand", theirs)
    ours, theirs = ([rate for _, rate in own] for own in loads)
    yield Figure("Throughput", "requests/s", WITHIN_NOISE, ours, "A RayService by hand", theirs)


def switch(bench: Bench) -> Figures:
    versions, settings = count(), dict[str, str]()

    def lag_after(setting: str) -> float:
        settings[setting] = f"version-{next(versions)}"
        declare(bench.trial, stacks.trial(**settings), SHARED_OPERATOR)
        return _up_until_answered(bench, bench.trial, settings[setting])[1]

    for setting, how in {"edit": "in place", "edition": "by a new cluster"}.items():
        lags = [lag_after(setting) for _ in range(bench.rounds)]
        yield Figure(f"From a new version's answer to `up` returning, {how}", "s", under(3, "s"), lags)


# In this order: the first need no cluster, and `first-up`, `plain` and `state` begin with one that has no KubeRay.
_ROWS = (check, check_many, replicas, first_up, plain, state, preview, up, preview_many, request, switch)
ROWS: dict[str, Callable[[Bench], Figures]] = {row.__name__.replace("_", "-"): row for row in _ROWS}
