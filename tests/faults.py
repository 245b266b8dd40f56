"""Every fault that `up` explains: the edit that causes it on the trial service, and what must be said of it.

The live tests cause them, and record the snapshots that the other tests judge.
"""

from dataclasses import dataclass, field

from rayserve_infra.rollout.obstacles import SETTLE_S
from sandbox.parts.images import BUSYBOX_IMAGE, NO_WGET_IMAGE, OTHER_RAY_IMAGE
from tests.e2e.trial import application, ignoring, model, worker

REGISTRY = "127.0.0.1:5000"
HUB_KEY = "hub-key-91c4e7"


@dataclass(frozen=True)
class Case:
    rule: str
    says: list[str]
    edit: dict
    stack: dict = field(default_factory=dict)
    before: str = ""
    """A kubectl command that sets the scene."""
    after: str = ""
    promoted: bool = False
    """The applications run in spite of the fault, so KubeRay goes on to move the traffic."""

    def is_told_by(self, verdict):
        """Whether the verdict has this very fault, as one that cannot heal."""
        faults = filter(None, (*verdict.faults, *(repair.otherwise for repair in verdict.repairs)))
        findings = (
            str(fault.finding()) for fault in faults if fault.rule == self.rule and fault.patience_s <= SETTLE_S
        )
        return any(all(words in said.replace(HUB_KEY, "[secret]") for words in self.says) for said in findings)


def pod(**spec):
    return {"pod_patch": {"spec": spec}}


def mounted(**source):
    mount = {"name": "ray", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    return worker(**pod(volumes=[{"name": "data", **source}], containers=[mount]))


def cluster_patch(**fields):
    return {"patch": {"spec": {"rayClusterConfig": fields}}}


FETCH = {"name": "fetch", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", "echo no such bucket; exit 3"]}
BAD_FLAG = {"rayStartParams": {"no-such-flag": "1"}}
# Below this version KubeRay gives an autoscaled cluster's pods no restarts.
NEVER_RESTARTS = {"rayVersion": "2.55.0"}
OPERATOR = "scale deployment/kuberay-operator --namespace=kuberay-system"
NEW_PODS = {"env": {"EDITION": "next"}}

FAULTS = {
    "wrong-image-name": Case(
        "image-name", ["head pod", "no image of that name"], {"head": {"image": f"{REGISTRY}/public/ray:9"}}
    ),
    "private-image": Case(
        "image-credentials", ["worker pod", "imagePullSecrets"], worker(image=f"{REGISTRY}/private/ray:1")
    ),
    "unreachable-registry": Case(
        "registry-unreachable", ["worker pod", "docker pull"], worker(image="127.0.0.1:5001/ray:1")
    ),
    "taint": Case("taint", ["nvidia.com/gpu=present:NoSchedule"], worker(pool="untolerated")),
    "selector": Case("no-node", ["pool=absent"], worker(pool="absent")),
    "too-few-gpus": Case(
        "no-room",
        ["nvidia.com/gpu", "upgrade_strategy: recreate"],
        worker(gpus=2, replicas=2)
        | model(num_replicas=3, ray_actor_options={"num_cpus": 0, "num_gpus": 1})
        | ignoring("no-room-to-upgrade"),
    ),
    "init-container": Case(
        "init-failed", ["`fetch`", "code 3", "| no such bucket"], worker(**pod(initContainers=[FETCH]))
    ),
    "missing-secret": Case("missing-object", ["Secret `absent`"], {"env": {"KEY": {"secret": "absent", "key": "k"}}}),
    "missing-config-map": Case("missing-object", ["ConfigMap `absent`"], mounted(configMap={"name": "absent"})),
    "missing-claim": Case(
        "missing-object", ["volume claim `absent`"], mounted(persistentVolumeClaim={"claimName": "absent"})
    ),
    "quota": Case(
        "quota", ["exceeded quota: pods"], NEW_PODS, before="create quota pods --hard=pods=2", after="delete quota pods"
    ),
    "crash": Case("crash", ["head pod", "--no-such-flag"], cluster_patch(headGroupSpec=BAD_FLAG)),
    "crash-with-no-restart": Case(
        "crash", ["--no-such-flag"], worker(max_replicas=1) | cluster_patch(headGroupSpec=BAD_FLAG, **NEVER_RESTARTS)
    ),
    "autoscaler-crash": Case(
        "crash",
        ["`autoscaler`", "rayclusters/absent"],
        worker(max_replicas=1)
        | cluster_patch(autoscalerOptions={"env": [{"name": "RAY_CLUSTER_NAME", "value": "absent"}]}),
    ),
    "out-of-memory": Case("out-of-memory", ["head pod", "raise its `memory`"], {"head": {"memory": "24Mi"}}),
    "no-bash": Case("missing-program", ["`bash`"], {"head": {"image": BUSYBOX_IMAGE}}),
    "no-wget": Case("missing-program", ["`wget`", "worker pod"], worker(image=NO_WGET_IMAGE), promoted=True),
    "other-ray-version": Case("version-mismatch", ["2.61.0", "2.60.0"], worker(image=OTHER_RAY_IMAGE)),
    "missing-module": Case(
        "missing-module",
        ["No module named 'absent'"],
        application(import_path="absent:app") | ignoring("module-missing"),
    ),
    "missing-weights": Case("missing-file", ["/tmp/weights"], application(args={"weights": "/tmp/weights"})),
    "constructor": Case(
        "constructor-failed",
        ["the model hub refuses [secret]"],
        application(args={"sign_in": True}) | {"env_from_secrets": ["hub"]},
        before=f"create secret generic hub --from-literal=HUB_KEY={HUB_KEY}",
        after="delete secret hub",
    ),
    "unknown-deployment": Case(
        "unknown-deployment", ["`Modle`", "Model"], application(deployments=[{"name": "Modle"}])
    ),
    "replica-too-large": Case(
        "replica-never-fits",
        ["needs 1 CPU, 2 GPU in one pod"],
        model(ray_actor_options={"num_gpus": 2}) | ignoring("replica-too-large"),
    ),
    "too-many-replicas": Case(
        "replica-never-fits", ["3 replicas", "room for 1"], model(num_replicas=3) | ignoring("replicas-do-not-fit")
    ),
    "no-room-to-surge": Case(
        "replica-never-fits",
        ["max_surge_percent"],
        application(args={"a": 1}, deployments=[{"name": "Model", "max_surge_percent": 100}]),
    ),
    "spec-rejected": Case(
        "spec-rejected",
        ["rayStartParams"],
        cluster_patch(headGroupSpec={"rayStartParams": {"num-cpus": "1"}}) | ignoring("operator-refuses"),
    ),
    "config-rejected": Case(
        "config-rejected", ["py_modules"], application(runtime_env={"py_modules": ["/app"]}) | ignoring("local-path")
    ),
    "setting-dropped": Case("config-differs", ["of_a_later_ray"], model(extra={"of_a_later_ray": 1})),
    "unwatched-namespace": Case(
        "namespace-unwatched",
        ["watches default, but not ray-dev"],
        model(user_config=1),
        # The stack's own setting would be refused at preview.
        stack={"rayserve:operator": {"values": {"watchNamespace": ["default"]}}},
    ),
    "operator-down": Case(
        "operator-down",
        ["scaled to zero"],
        model(user_config=1),
        before=f"{OPERATOR} --replicas=0",
        after=f"{OPERATOR} --replicas=1",
    ),
}
