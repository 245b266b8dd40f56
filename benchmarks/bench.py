"""A local cluster, and what the rows deploy to it. Each thing is made when a row first needs it."""

import json
import shutil
from functools import cached_property
from pathlib import Path

from benchmarks import stacks
from benchmarks.measure import PROGRAMS, Cost, cost
from benchmarks.parts import HELM, USER_VENV
from sandbox.cluster.control import LocalCluster
from sandbox.cluster.layout import CONTEXT, CPU_NODE
from sandbox.parts.chart import CHART
from sandbox.parts.images import OPERATOR_IMAGE, STOCK_IMAGE
from sandbox.parts.packages import KUBECTL
from sandbox.project import Project, given_chart, local_sources
from sandbox.system import run, step

UP = ("up", "--yes", "--skip-preview")
BY_HAND = PROGRAMS / "by_hand.yaml"
SHARED_OPERATOR = {"rayserve:operator": {"install": False, "chart": None, "image": None}}
_OPERATOR_IMAGE = dict(zip(("repository", "tag"), OPERATOR_IMAGE.split(":"), strict=True))


def pulumi(project: Project, *arguments: str) -> Cost:
    return cost("pulumi", *arguments, "--stack=dev", "--non-interactive", env=project.env, cwd=project.folder)


def declare(project: Project, *settings: stacks.Settings) -> None:
    """With none of the dev stack's services."""
    project.configure("dev", local_sources(), {"rayserve:services": None}, *settings)


class Bench:
    def __init__(self, rounds: int) -> None:
        self.rounds = rounds
        self.cluster = LocalCluster("bench")
        self.chart = given_chart() or str(CHART.get())

    @cached_property
    def _kubeconfig(self) -> Path:
        self.cluster.start()
        return self.cluster.kubeconfig

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        where = (f"--kubeconfig={self._kubeconfig}", f"--cache-dir={self.cluster.folder / 'kubectl-cache'}")
        return run(KUBECTL.get() / "bin" / "kubectl", *where, f"--context={CONTEXT}", *arguments, stdin=stdin)

    def helm(self, verb: str, *flags: str) -> list[str | Path]:
        """The command for the operator's chart."""
        image = f"--set-json=image={json.dumps(_OPERATOR_IMAGE)}"
        return [HELM.get() / "bin" / "helm", verb, "kuberay-operator", self.chart, image, *flags]

    def project(self, name: str) -> Project:
        """With an empty state."""
        folder = self._kubeconfig.parent / "projects" / name
        shutil.rmtree(folder, ignore_errors=True)
        project = Project(folder, self._kubeconfig, name)
        (folder / ".venv").unlink()
        (folder / ".venv").symlink_to(USER_VENV.get())
        run("pulumi", "stack", "init", "dev", env=project.env, cwd=folder)
        return project

    def _baseline(self, name: str) -> Project:
        project = self.project(name)
        shutil.copy(PROGRAMS / f"{name}.py", project.folder / "__main__.py")
        project.env |= {"BENCH_CONTEXT": CONTEXT, "BENCH_CHART": self.chart, "BENCH_SERVICE": str(BY_HAND)}
        project.env["BENCH_VALUES"] = json.dumps({"image": _OPERATOR_IMAGE})
        # Only to save time in setting up: the plain program would write its CRDs out again after every step.
        once = project.env | {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
        with step(f"Deploying the {name} program"):
            run("pulumi", *UP, "--stack=dev", env=once, cwd=project.folder)
        return project

    @cached_property
    def floor(self) -> Project:
        return self._baseline("floor")

    @cached_property
    def plain(self) -> Project:
        """Only its state stays, as a cluster has room for one KubeRay. A preview with no change reads no object."""
        project = self._baseline("plain")
        self.remove_kuberay()
        return project

    @cached_property
    def dev(self) -> Project:
        project = self.project("dev")
        project.configure("dev", local_sources("embedder"))
        with step("Deploying the dev stack"):
            pulumi(project, *UP)
        return project

    @cached_property
    def trial(self) -> Project:
        _ = self.dev  # For its operator.
        project = self.project("trial")
        declare(project, stacks.trial(), SHARED_OPERATOR)
        with step("Deploying the trial service"):
            pulumi(project, *UP)
        return project

    def install_with_helm(self) -> None:
        run(*self.helm("install", f"--kubeconfig={self._kubeconfig}", f"--kube-context={CONTEXT}"))

    def apply_by_hand(self) -> None:
        self.kubectl("create", "configmap", "by-hand", f"--from-file={stacks.TRIAL_APP / 'trial.py'}")
        self.kubectl("apply", f"--filename={BY_HAND}")

    def remove_kuberay(self) -> None:
        """Leaves the cluster as it started, whoever installed it, and faster than they would."""
        for kind in ("rayservices", "rayclusters"):
            self.kubectl("delete", kind, "--all", "--all-namespaces")
        self.kubectl("delete", "pods", "--all-namespaces", "--selector=ray.io/is-ray-node", "--grace-period=1")
        chart = run(*self.helm("template", "--include-crds"))
        self.kubectl("delete", "--ignore-not-found", "--filename=-", stdin=chart)
        self.kubectl("delete", "--ignore-not-found", "namespace", "kuberay-system", stacks.TRIAL_NAMESPACE)
        # Helm's record, and a lease that would hold the next operator back.
        self.kubectl("delete", "secrets,leases", "--all")
        self.kubectl("delete", "--ignore-not-found", "configmap", "by-hand")

    @cached_property
    def client(self) -> str:
        pinned = json.dumps({"spec": {"nodeName": CPU_NODE.name}})
        self.kubectl("run", "client", f"--image={STOCK_IMAGE}", f"--overrides={pinned}", "--", "sleep", "infinity")
        self.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/client")
        return "client"

    def from_a_pod(self, *arguments: str) -> list[float]:
        """What programs/client.py prints."""
        script = (PROGRAMS / "client.py").read_text()
        printed = self.kubectl("exec", "--stdin", self.client, "--", "python", "-", *arguments, stdin=script)
        return [float(word) for word in printed.split()]
